package client

import (
	"bufio"
	"net"
	"sync"

	"github.com/gompi-hpc/gompi/internal/proto/pmi"
)

// Store is the least of a process manager: it serves Go ranks the part of
// PMI-1 that they use, and leaves their failures to its owner.
type Store struct {
	job string

	mu            sync.Mutex
	inBarrier     []net.Conn // its capacity is the job's size
	values, names map[string]string
}

// NewStore makes the store of a job of size ranks.
func NewStore(job string, size int) *Store {
	return &Store{job: job, inBarrier: make([]net.Conn, 0, size), values: map[string]string{}, names: map[string]string{}}
}

// Serve answers one rank until it finalizes, which gives nil, or aborts, which
// gives a *pmi.AbortError, or its connection fails.
func (s *Store) Serve(conn net.Conn) error {
	r := bufio.NewReader(conn)
	for {
		request, err := pmi.ReadV1(r)
		if err != nil {
			return err
		}
		switch request.Command {
		case "abort":
			code, _ := request.Int("exitcode")
			return &pmi.AbortError{Code: code}
		case "finalize":
			reply(conn, pmi.New("finalize_ack"), true)
			return nil
		}
		s.answer(conn, request)
	}
}

// answer writes with the lock held. A rank has one short reply outstanding at
// most, so the write cannot block.
func (s *Store) answer(conn net.Conn, request pmi.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key, service := request.Get("key"), request.Get("service")
	port, published := s.names[service]
	switch request.Command {
	case "init":
		reply(conn, pmi.New("response_to_init"), true)
	case "get_my_kvsname":
		reply(conn, pmi.New("my_kvsname").With("kvsname", s.job), true)
	case "put":
		s.values[key] = request.Get("value")
		reply(conn, pmi.New("put_result"), true)
	case "get":
		value, found := s.values[key]
		reply(conn, pmi.New("get_result").With("value", value), found)
	case "barrier_in":
		s.inBarrier = append(s.inBarrier, conn)
		if len(s.inBarrier) == cap(s.inBarrier) {
			for _, member := range s.inBarrier {
				reply(member, pmi.New("barrier_out"), true)
			}
			s.inBarrier = s.inBarrier[:0]
		}
	case "publish_name":
		if !published {
			s.names[service] = request.Get("port")
		}
		reply(conn, pmi.New("publish_result"), !published)
	case "lookup_name":
		reply(conn, pmi.New("lookup_result").With("port", port), published)
	case "unpublish_name":
		delete(s.names, service)
		reply(conn, pmi.New("unpublish_result"), published)
	default:
		reply(conn, pmi.New(request.Command), false)
	}
}

// reply leaves a dead connection for its reader to report.
func reply(conn net.Conn, m pmi.Message, ok bool) {
	if !ok {
		m = m.WithInt("rc", 1)
	}
	_, _ = conn.Write(m.AppendV1(nil))
}
