// A program with known stacks. Tests find a line by its comment.
// On SIGUSR1 it prints Go's own dump, and on SIGUSR2 it sets GOMAXPROCS to 5.
package main

import (
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

var total uint64

//go:noinline
func hot_loop(turns int) (sum uint64) {
	for i := 0; i < turns; i++ {
		sum = sum*31 + uint64(i)
	}
	return sum
}

var turnsInRound = 3000000

// The compiler inlines it.
func checkout() uint64 {
	return hot_loop(turnsInRound) // in checkout
}

//go:noinline
func serve() {
	for {
		total += checkout() // in serve
		os.Stdout.WriteString("round\n")
	}
}

func answerSignals(signals chan os.Signal) {
	for received := range signals {
		if received == syscall.SIGUSR1 {
			dump := make([]byte, 1<<20)
			fmt.Printf("%s\nend of dump\n", dump[:runtime.Stack(dump, true)])
		} else {
			runtime.GOMAXPROCS(5)
			fmt.Println("GOMAXPROCS", runtime.GOMAXPROCS(0))
		}
	}
}

var modes = map[string]func(){"hang": hang, "crowd": crowd, "churn": churn, "busy": busy, "clock": clock}

func main() {
	if os.Getenv("LONG_ROUNDS") != "" {
		turnsInRound *= 20
	}
	time.AfterFunc(15*time.Minute, func() { os.Exit(0) })
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1, syscall.SIGUSR2)
	go answerSignals(signals)
	fmt.Println("version", runtime.Version())
	fmt.Println("GOMAXPROCS", runtime.GOMAXPROCS(0))
	if os.Args[1] == "spin" {
		fmt.Println("ready")
		serve() // main spins
	}
	modes[os.Args[1]]() // main runs a mode
}
