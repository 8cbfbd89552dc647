// Intruder calls each rank's shared-memory socket on this test node without the
// job's token, and prints what it got. It then holds silent connections until
// its input ends.
package main

import (
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"regexp"
	"slices"
)

func main() {
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		log.Fatal(err)
	}
	names := regexp.MustCompile(`@gompi-shm-\w+`).FindAllString(string(table), -1)
	slices.Sort(names)
	names = slices.Compact(names)
	answered := 0
	for _, name := range names {
		for _, size := range []int{1, 36, 5000} {
			conn := dial(name)
			_, _ = conn.Write(make([]byte, size))
			n, rights, _, _, _ := conn.ReadMsgUnix(make([]byte, 100), make([]byte, 100))
			answered += max(n, 0) + max(rights, 0)
			conn.Close()
		}
		for range 20 {
			defer dial(name).Close()
		}
	}
	fmt.Printf("%d sockets gave %d bytes\n", len(names), answered)
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func dial(name string) *net.UnixConn {
	conn, err := net.DialUnix("unixpacket", nil, &net.UnixAddr{Name: name})
	if err != nil {
		log.Fatal(err)
	}
	return conn
}
