// A server with a pool of goroutines. `serve` keeps it under load, and the other modes break it.
package main

import (
	"fmt"
	"net"
	"os"
	"sync"
	"time"
)

var (
	stock  sync.Mutex
	prices sync.RWMutex
)

func worker(connections chan net.Conn) {
	for connection := range connections {
		request := make([]byte, 1)
		for _, err := connection.Read(request); err == nil; _, err = connection.Read(request) {
			stock.Lock()
			time.Sleep(time.Millisecond)
			stock.Unlock()
			connection.Write(request)
		}
	}
}

func client() {
	connection, err := net.DialTCP("tcp", nil, address)
	for request := make([]byte, 1); err == nil; _, err = connection.Read(request) {
		connection.Write(request)
	}
	panic(err)
}

var address = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8080}

func serve() {
	listener, _ := net.ListenTCP("tcp", address)
	connections := make(chan net.Conn)
	start(50, func() { worker(connections) })
	start(1, func() {
		for {
			connection, _ := listener.Accept()
			connections <- connection
		}
	})
	start(12, client)
}

func publish(events chan int) {
	stock.Lock()
	events <- 1
	stock.Unlock()
}

func reprice() {
	prices.RLock()
	prices.Lock()
}

func start(count int, run func()) {
	for ; count > 0; count-- {
		go run()
	}
}

func main() {
	switch os.Args[1] {
	case "serve":
		serve()
	case "queue":
		events := make(chan int)
		start(20, func() { publish(events) })
	case "upgrade":
		start(1, reprice)
	}
	time.Sleep(20 * time.Millisecond)
	fmt.Println("ready")
	time.Sleep(900 * time.Second)
}
