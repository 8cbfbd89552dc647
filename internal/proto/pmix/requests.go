package pmix

import (
	"context"
	"errors"
	"fmt"
	"os"
)

// JobInfo fetches the job-wide keys, and those of the given rank, as one list.
func (c *Client) JobInfo(ctx context.Context, self Proc) (Infos, error) {
	d, err := c.exchange(ctx, c.request(CmdJobInfo))
	if err != nil {
		return nil, err
	}
	return readJobInfo(d, self)
}

// Join is JobInfo, and in the same round trip asks for the events with the given codes.
func (c *Client) Join(ctx context.Context, self Proc, codes []Status, infos Infos) (Infos, error) {
	asked := c.queue(c.request(CmdJobInfo))
	registered := c.queue(c.request(CmdRegisterEvents).Statuses(codes).Infos(infos))
	d, err := c.await(ctx, asked)
	if err != nil {
		return nil, err
	}
	job, err := readJobInfo(d, self)
	if err == nil {
		_, err = checkStatus(c.await(ctx, registered))
	}
	return job, err
}

func readJobInfo(d *Decoder, self Proc) (Infos, error) {
	// A server turns a client away by answering with another name.
	if namespace := d.Text(); d.Err() == nil && namespace != self.Namespace {
		return nil, &Refusal{StatusNoPermission, fmt.Sprintf("the server turned this rank away: %s", namespace)}
	}
	var infos Infos
	for d.More() {
		infos = appendRelevant(infos, d, readItem[KVal](d, TypeKVal), self.Rank)
	}
	// Other servers send much that is of no use here. What came before an
	// unknown type is sound, and the caller checks for what it needs.
	if err := d.Err(); err != nil && !errors.Is(err, ErrUnknownType) {
		return nil, err
	}
	return infos, nil
}

// appendRelevant flattens the containers in which servers put keys.
func appendRelevant(infos Infos, d *Decoder, kv KVal, self Rank) Infos {
	switch kv.Key {
	case KeyProcBlob:
		packed, _ := kv.Value.(Bytes)
		if blob := d.Inside(packed); blob.More() && blob.Rank() == self {
			for _, kv := range blob.KVals() {
				infos = append(infos, Info{Key: kv.Key, Value: kv.Value})
			}
		}
	case KeySessionArray, KeyJobArray:
		infos = append(infos, ItemsOf[Info](kv.Value)...)
	default:
		infos = append(infos, Info{Key: kv.Key, Value: kv.Value})
	}
	return infos
}

// callForStatus is call for the replies that hold nothing else.
func (c *Client) callForStatus(ctx context.Context, request *Encoder) error {
	_, err := c.call(ctx, request)
	return err
}

// Commit stores values for every peer to get.
func (c *Client) Commit(ctx context.Context, kvals []KVal) error {
	return c.callForStatus(ctx, c.commitRequest(kvals))
}

// CommitUnanswered is Commit without the wait, for gompi's own server.
func (c *Client) CommitUnanswered(kvals []KVal) { c.sendUnanswered(c.commitRequest(kvals)) }

func (c *Client) commitRequest(kvals []KVal) *Encoder {
	values := c.format.NewEncoder().KVals(kvals)
	return c.request(CmdCommit).Scope(ScopeLocal).Buffer(values).Scope(ScopeRemote).Buffer(values)
}

// Fence waits for all of procs to do the same.
func (c *Client) Fence(ctx context.Context, procs []Proc, infos Infos) error {
	return c.callForStatus(ctx, c.request(CmdFence).Procs(procs).Infos(infos))
}

// LastFence is Fence for gompi's own server, which also says whether the step has spawned no job.
// Finalize then need not wait for its answer, which only keeps a node alive for spawned ranks.
func (c *Client) LastFence(ctx context.Context, procs []Proc) error {
	d, err := c.call(ctx, c.request(CmdFence).Procs(procs).Infos(nil))
	if err == nil && d.More() {
		c.skipFinalizeReply.Store(d.Infos().Flag(KeyOnlyJob))
	}
	return err
}

// RankData is what one rank has committed.
type RankData struct {
	Proc  Proc
	KVals []KVal
}

// Get asks for a key of p. The answer may hold p's other keys, and other ranks.
func (c *Client) Get(ctx context.Context, p Proc, key string, infos Infos) ([]RankData, error) {
	d, err := c.call(ctx, c.request(CmdGet).Text(p.Namespace).Rank(p.Rank).Infos(infos).Text(key))
	if err != nil {
		return nil, err
	}
	var ranks []RankData
	for d.More() {
		blob := d.Blob()
		ranks = append(ranks, RankData{blob.Proc(), blob.KVals()})
	}
	return ranks, d.Err()
}

// Abort asks the server to end the job. A server may end this process first.
func (c *Client) Abort(ctx context.Context, code int, message string) error {
	return c.callForStatus(ctx, c.request(CmdAbort).Status(Status(code)).Text(message).Procs(nil))
}

// Finalize tells the server that the rank is done, and closes the connection.
func (c *Client) Finalize(ctx context.Context) error {
	defer c.Close()
	if c.skipFinalizeReply.Load() {
		c.sendUnanswered(c.request(CmdFinalize))
		return nil
	}
	err := c.callForStatus(ctx, c.request(CmdFinalize))
	if errors.Is(err, ErrDisconnected) { // how a server of PMIx 3 answers
		return nil
	}
	return err
}

func (c *Client) nameRequest(cmd Command) *Encoder {
	return c.request(cmd).Item(Uint32(uint32(os.Geteuid())))
}

// Publish enters infos in the name service.
func (c *Client) Publish(ctx context.Context, infos Infos) error {
	return c.callForStatus(ctx, c.nameRequest(CmdPublish).Infos(infos))
}

// Lookup reads one name from the name service.
func (c *Client) Lookup(ctx context.Context, name string, infos Infos) (Value, error) {
	d, err := c.call(ctx, c.nameRequest(CmdLookup).Keys([]string{name}).Infos(infos))
	if err != nil {
		return nil, err
	}
	for _, found := range d.PDatas() {
		if found.Key == name {
			return found.Value, nil
		}
	}
	if d.Err() != nil {
		return nil, d.Err()
	}
	return nil, StatusNotFound
}

// Unpublish removes one name from the name service.
func (c *Client) Unpublish(ctx context.Context, name string) error {
	return c.callForStatus(ctx, c.nameRequest(CmdUnpublish).Keys([]string{name}).Infos(nil))
}

// Notify raises an event.
func (c *Client) Notify(ctx context.Context, code Status, reach Range, infos Infos) error {
	return c.callForStatus(ctx, c.request(CmdNotify).Status(code).Range(reach).Infos(infos))
}
