//go:build e2e

package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// sample is what CI runs. MPICH passes all of it, and each is short, has few ranks and looks at no clock.
var sample = map[string]string{
	"attr":         "attric attrorder attrt fkeyvaltype",
	"coll":         "coll10 coll12 gather2 neighb_alltoallw opband opminloc opsum reduce_local scantst scatterv",
	"comm":         "cmfree cmsplit comm_idup_mul commname dupic ic1",
	"datatype":     "contents get_elements hindexed_block pack_external struct_pack subarray_pack typename",
	"errhan":       "commcall",
	"errors/io":    "openerr",
	"errors/pt2pt": "errinstatwa truncmsg1",
	"errors/rma":   "win_sync_unlock",
	"group":        "groupnullincl grouptest2",
	"info":         "infodup infoorder",
	"init":         "attrself session_psets",
	"io":           "getextent rdwrord resized setviewcur",
	"pt2pt":        "bottom bsend1 icsend inactivereq probenull rcancel rqstatus",
	"rma":          "baseattrwin put_bottom test1 test2 test4 transpose1 win_shared",
	"topo":         "cartshift1 dgraph_unwgt graphcr",
	"f77":          "attr/commattrf coll/inplacef ext/c2f2cf pt2pt/greqf",
	"f90":          "attr/attrlangf90 misc/sizeof2",
	"f08":          "attr/fandcattrf08 subarray/test14 topo/dgraph_unwgtf90",
}

func TestASampleOfMPICHsSuitePasses(t *testing.T) {
	testcluster.Need(t, "apt-get", "mpifort.mpich", "gfortran")
	o := options{
		selection: selection{gigabytes: 1, stride: 1000, count: 1, datatypes: 8},
		cache:     defaultCache,
		timeout:   10 * time.Minute,
	}
	for dir, programs := range sample {
		for program := range strings.FieldsSeq(programs) {
			o.names = append(o.names, dir+"/"+program)
		}
	}
	r, tests, err := prepare(testcluster.Start(t, testcluster.Config{Nodes: nodes}), o)
	if err != nil {
		t.Fatal(err)
	}
	for _, test := range tests {
		for _, m := range test.modes(ourModes) {
			t.Run(fmt.Sprint(test, "@", m), func(t *testing.T) {
				t.Parallel()
				if err := r.run(test, m); err != nil {
					t.Error(err)
				}
			})
		}
	}
}
