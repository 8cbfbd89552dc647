package client

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gompi-hpc/gompi/internal/job/grace"
	"github.com/gompi-hpc/gompi/internal/proto/pmi"
	"github.com/gompi-hpc/gompi/mpilib/internal/ess"
)

const (
	// pmiChunk keeps a whole put under the 1024-byte lines that servers read.
	pmiChunk = 640
	// pmiMore ends every chunk of a note but the last.
	pmiMore = "+"
	// pollInterval paces waiting for what no event announces.
	pollInterval = 20 * time.Millisecond
)

// pmiText is safe in a PMI-1 line, which has no quoting.
var pmiText = base64.RawURLEncoding

// pmiExchanger is the exchanger of a PMI-1 server.
type pmiExchanger struct {
	*managerWatch
	client *pmi.Client
	space  string
	ended  chan struct{}
}

func openInheritedPMI(ctx context.Context, monitor *managerWatch, fd int) error {
	unix.CloseOnExec(fd) // a child that wrote to it would corrupt the conversation
	if err := unix.SetNonblock(fd, true); err != nil {
		return fmt.Errorf("PMI_FD: %w", err)
	}
	b := newPMIExchanger(monitor, os.NewFile(uintptr(fd), "PMI_FD"))
	err := b.greet(ctx)
	if err == nil {
		monitor.h.Job = b.space
		err = joinGuest(ctx, monitor.h, b)
	}
	if err != nil {
		b.client.Close()
		return err
	}
	go b.watch(monitor.firstOnNode())
	return nil
}

func newPMIExchanger(monitor *managerWatch, conn io.ReadWriteCloser) *pmiExchanger {
	return &pmiExchanger{managerWatch: monitor, client: pmi.NewClient(conn), ended: make(chan struct{})}
}

func (b *pmiExchanger) greet(ctx context.Context) error {
	if _, err := b.call(ctx, pmi.New("init").WithInt("pmi_version", 1).WithInt("pmi_subversion", 1), "response_to_init"); err != nil {
		return err
	}
	space, err := b.call(ctx, pmi.New("get_my_kvsname"), "my_kvsname")
	b.space = space.Get("kvsname")
	return err
}

func (b *pmiExchanger) watch(reports bool) {
	obeyAbort(b.client.Wait())
	close(b.ended)
	b.onLoss(reports)
}

// obeyAbort exits if err is the server's order to. Its sender has said why.
func obeyAbort(err error) {
	if abort, ok := errors.AsType[*pmi.AbortError](err); ok {
		os.Exit(abort.Code)
	}
}

func (b *pmiExchanger) call(ctx context.Context, request pmi.Message, want string) (pmi.Message, error) {
	reply, err := b.client.Call(ctx, request, want)
	return reply, fromPMI(err)
}

func fromPMI(err error) error {
	if errors.Is(err, pmi.ErrDisconnected) {
		obeyAbort(err)
		return ess.ErrServerLost
	}
	return err
}

func (b *pmiExchanger) chunkRequest(command string, round, rank, chunk int) pmi.Message {
	return pmi.New(command).With("kvsname", b.space).With("key", fmt.Sprintf("gompi-%d-%d-%d", round, rank, chunk))
}

func (b *pmiExchanger) exchange(ctx context.Context, round int, note []byte) error {
	for chunk, rest := 0, pmiText.EncodeToString(note); rest != ""; chunk++ {
		value := rest[:min(len(rest), pmiChunk)]
		rest = rest[len(value):]
		if rest != "" {
			value += pmiMore
		}
		if _, err := b.call(ctx, b.chunkRequest("put", round, b.h.Rank, chunk).With("value", value), "put_result"); err != nil {
			return err
		}
	}
	return fromPMI(b.client.Barrier(ctx))
}

func (b *pmiExchanger) read(ctx context.Context, round, rank int) ([]byte, error) {
	var text strings.Builder
	for chunk, more := 0, true; more; chunk++ {
		reply, err := b.call(ctx, b.chunkRequest("get", round, rank, chunk), "get_result")
		if err != nil {
			return nil, refusalAs(ess.ErrNotFound, err)
		}
		var value string
		value, more = strings.CutSuffix(reply.Get("value"), pmiMore)
		text.WriteString(value)
	}
	return pmiText.DecodeString(text.String())
}

// refusalAs interprets a refusal, for which PMI-1 has no codes.
func refusalAs(meaning, err error) error {
	if errors.Is(err, pmi.ErrRefused) {
		return meaning
	}
	return err
}

func nameRequest(command, name string) pmi.Message {
	return pmi.New(command).With("service", "gompi-"+pmiText.EncodeToString([]byte(name)))
}

func (b *pmiExchanger) Publish(ctx context.Context, name, value string) error {
	if size := pmiText.EncodedLen(len(name) + len(value)); size > pmiChunk {
		return ess.NameError(name, needsGompi(b.h, "a name and value this long"))
	}
	// The leading dot keeps an empty value from being a missing field.
	request := nameRequest("publish_name", name).With("port", "."+pmiText.EncodeToString([]byte(value)))
	_, err := b.call(ctx, request, "publish_result")
	return ess.NameError(name, refusalAs(ess.ErrExists, err))
}

func (b *pmiExchanger) Lookup(ctx context.Context, name string, wait bool) (string, error) {
	for {
		reply, err := b.call(ctx, nameRequest("lookup_name", name), "lookup_result")
		if text, found := strings.CutPrefix(reply.Get("port"), "."); found && err == nil {
			value, err := pmiText.DecodeString(text)
			return string(value), ess.NameError(name, err)
		}
		if err != nil && !errors.Is(err, pmi.ErrRefused) {
			return "", ess.NameError(name, err)
		}
		if !wait {
			return "", ess.NameError(name, ess.ErrNotFound)
		}
		time.Sleep(pollInterval)
	}
}

func (b *pmiExchanger) Unpublish(ctx context.Context, name string) error {
	_, err := b.call(ctx, nameRequest("unpublish_name", name), "unpublish_result")
	return ess.NameError(name, refusalAs(ess.ErrNotFound, err))
}

func (b *pmiExchanger) Abort(code int, message string) {
	b.beginAbort(code, message, b.ended)
	sayLast(message)
	_ = b.client.Send(pmi.New("abort").WithInt("exitcode", code)) // the exit ends the job if this did not
	// Abort has no reply, and Slurm drops it unread if the node's last task exits first.
	select {
	case <-b.ended:
	case <-time.After(2 * grace.SilentRank):
	}
	os.Exit(code)
}

func (b *pmiExchanger) Finalize(ctx context.Context) error {
	b.release()
	defer b.client.Close()
	_, err := b.call(ctx, pmi.New("finalize"), "finalize_ack")
	return err
}
