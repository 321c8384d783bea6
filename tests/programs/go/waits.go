package main

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

type till struct{ lock sync.Mutex }

//go:noinline
func (t *till) open() {
	t.lock.Lock() // waits for the lock
}

type orders chan int

// The compiler inlines it.
func (queue orders) next() int {
	return <-queue // waits for an order
}

//go:noinline
func worker(queue orders) {
	total += uint64(queue.next()) // in worker
}

type courier struct{ name, depot string }

// It is called through a wrapper, which has a pointer for its receiver.
//
//go:noinline
func (c courier) rest() {
	time.Sleep(time.Hour) // sleeps
}

var resting interface{ rest() } = courier{}

//go:noinline
func rest() {
	resting.rest()
}

//go:noinline
func readPipe(fd int) {
	syscall.Read(fd, make([]byte, 1)) // blocks its thread
}

//go:noinline
func pollPipe(file *os.File) {
	file.Read(make([]byte, 1))
}

// It is stuck in the deferred call of a panic that a signal began.
//
//go:noinline
func crash(missing *int) {
	defer func() { select {} }()
	total += uint64(*missing) // faults
}

//go:noinline
func finalize(*courier) {
	select {}
}

var waits = []func(){}

// Prints "ready" when no other goroutine has anything left to do.
func settle() {
	dump := make([]byte, 1<<20)
	for {
		runtime.GC()
		text := string(dump[:runtime.Stack(dump, true)])
		if !strings.Contains(text, "[runnable") && strings.Contains(text, "main.finalize") {
			fmt.Println("ready")
			return
		}
	}
}

func hang() {
	queue, locked, pipe := make(orders), &till{}, make([]int, 2)
	for i := 0; i < 3; i++ {
		go worker(queue)
	}
	locked.lock.Lock()
	go locked.open()
	go rest()
	syscall.Pipe(pipe)
	go readPipe(pipe[0])
	reader, writer, _ := os.Pipe()
	go pollPipe(reader)
	go crash(nil)
	runtime.SetFinalizer(&courier{}, finalize)
	for _, wait := range waits {
		go wait()
	}
	settle()
	make(chan *os.File) <- writer // main waits
}

func crowd() {
	var started sync.WaitGroup
	queue := make(orders)
	for i := 0; i < 100000; i++ {
		started.Add(1)
		go func() {
			started.Done()
			worker(queue)
		}()
	}
	started.Wait()
	fmt.Println("ready")
	select {}
}

//go:noinline
func left(depth int) {
	if depth == 0 {
		runtime.Gosched()
	} else {
		left(depth - 1)
	}
}

//go:noinline
func right(depth int) {
	var padding [5]int
	if depth == 0 {
		time.Sleep(time.Microsecond)
	} else {
		right(depth - 1)
	}
	total += uint64(padding[depth%5])
}

// Its goroutines keep moving between two call chains, so a mix of the two is a torn reading.
func churn() {
	for i := 0; i < 200; i++ {
		go func() {
			for {
				left(20)
				right(10)
			}
		}()
	}
	fmt.Println("ready")
	select {}
}
