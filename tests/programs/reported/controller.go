// controller probe|api
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// The body is never closed, so each check keeps its connection.
func checkWebhook(w http.ResponseWriter, _ *http.Request) {
	reply, err := http.Get("http://10.8.0.2:8080/index.html")
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.WriteHeader(reply.StatusCode)
}

func encodeShard() {
	rows := make([]map[string]int, 1500)
	for i := range rows {
		rows[i] = map[string]int{"id": i, "size": i * i}
	}
	if _, err := json.Marshal(rows); err != nil {
		log.Print(err)
	}
}

func listShards(http.ResponseWriter, *http.Request) {
	var shards sync.WaitGroup
	for i := 0; i < 32; i++ {
		shards.Add(1)
		go func() {
			defer shards.Done()
			encodeShard()
		}()
	}
	shards.Wait()
}

func main() {
	handlers := map[string]http.HandlerFunc{"probe": checkWebhook, "api": listShards}
	listener, err := net.Listen("tcp", ":3000")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("ready")
	server := http.Server{Handler: handlers[os.Args[1]], ReadHeaderTimeout: time.Minute}
	log.Fatal(server.Serve(listener))
}
