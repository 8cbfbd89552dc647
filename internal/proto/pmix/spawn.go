package pmix

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// keyAppSizes is in gompi's reply to a spawn by a Go rank: an array with the ranks started of each program.
const keyAppSizes = "gompi.app.sizes"

// SpawnInfos translates MPI's info keys. Those that PMIx has no attribute for keep their names, which gompi's server knows.
func SpawnInfos(keys map[string]string) (infos Infos) {
	attributes := map[string]string{"host": KeyHost, "wdir": KeyWorkDir}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		infos = append(infos, Info{Key: cmp.Or(attributes[key], key), Value: String(keys[key])})
	}
	return infos
}

// AppSizesInfos is the end of a reply to [Client.Spawn].
func AppSizesInfos(sizes []int) Infos {
	array := Array{Elem: TypeUint32}
	for _, size := range sizes {
		array.Items = append(array.Items, Uint32(uint32(size)))
	}
	return Infos{{Key: keyAppSizes, Value: array}}
}

// Spawn has gompi's server start a job. It returns the job's name and, unless the server
// is too old to say, how many ranks each program has.
func (c *Client) Spawn(ctx context.Context, apps []App) (job string, sizes []int, err error) {
	d, err := c.call(ctx, c.request(CmdSpawn).Infos(nil).Apps(apps))
	if err != nil {
		return "", nil, err
	}
	job = d.Text()
	if d.More() {
		for _, size := range ItemsOf[Number](d.Infos().Find(keyAppSizes)) {
			sizes = append(sizes, int(size.Bits))
		}
	}
	return job, sizes, d.Err()
}
