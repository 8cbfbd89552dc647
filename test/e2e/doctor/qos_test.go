//go:build e2e

package doctor_test

import (
	"testing"

	"github.com/gompi-hpc/gompi/test/testcluster"
)

// startAccounting runs MariaDB and slurmdbd on the head, with their files in its own /run.
const startAccounting = `
mkdir /run/mysqld /run/db
options='--no-defaults --user=root --datadir=/run/db --innodb-log-file-size=4M --innodb-buffer-pool-size=16M'
printf '%s;\n' 'create database mysql' 'use mysql' 'set @auth_root_socket = null' | cat - /usr/share/mysql/mysql_system_tables.sql | mariadbd $options --bootstrap
mariadbd $options --skip-networking --skip-grant-tables >/run/db.log 2>&1 &
until [ -S /run/mysqld/mysqld.sock ]; do kill -0 $!; sleep 0.1; done

munged --force --key-file="${SLURM_CONF%/etc/*}/munge.key" --log-file=/run/munge/log --seed-file=/run/munge/seed
printf '%s\n' DbdHost=head SlurmUser=root StorageType=accounting_storage/mysql StorageUser=root \
	PidFile=/run/slurmdbd.pid LogFile=/run/slurmdbd.log >/etc/slurm/slurmdbd.conf
chmod 600 /etc/slurm/slurmdbd.conf
slurmdbd -D >/dev/null 2>&1 &
until sacctmgr show cluster >/dev/null 2>&1; do kill -0 $! || { cat /run/slurmdbd.log; exit 1; }; sleep 0.1; done

sacctmgr -i add cluster test
sacctmgr -i modify qos normal set MaxTRESPerJob=node=2 MaxWall=2 MaxSubmitJobsPerUser=1
sacctmgr -i add qos strict set MaxTRESPerJob=node=2 MaxWall=2 Flags=DenyOnLimit
sacctmgr -i add qos large set MinTRESPerJob=cpu=100 Flags=DenyOnLimit
sacctmgr -i add account science
sacctmgr -i add user user account=science qos=normal,strict,large
kill "$(cat /run/munge/munged.pid)"
while [ -e /run/munge/munged.pid ]; do sleep 0.1; done
`

func TestQOSLimitsAreKept(t *testing.T) {
	t.Parallel()
	testcluster.Need(t, "mariadbd", "slurmdbd")
	c := testcluster.Start(t, testcluster.Config{
		Nodes: 3,
		Conf:  []string{"AccountingStorageType=accounting_storage/slurmdbd", "AccountingStorageHost=head", "AccountingStorageEnforce=limits,qos"},
		Setup: func(c *testcluster.Cluster) error {
			_, err := c.Shell(testcluster.Head, startAccounting)
			return err
		},
	})
	assertAllPass(t, c)                    // Slurm queues what is over the limit
	assertAllPass(t, c, "--qos", "strict") // or refuses it
	const refused = "Slurm refuses the job: QOSMinCpuNotSatisfied"
	assertUnchecked(t, doctor(t, c, "--qos", "large"), map[string]string{"n1": refused, "n2": refused, "n3": refused})
	if jobs := c.Run(t, "squeue", "--noheader", "--states=pending,running").OK(t); jobs != "" {
		t.Errorf("jobs are left:\n%s", jobs)
	}
}
