package main

// void c_checkout(void);
// void c_wait(void);
// void c_call_back(void);
import "C"
import "fmt"

//export calledBack
func calledBack() {
	select {}
}

//go:noinline
func spinInC() {
	fmt.Println("ready")
	for {
		C.c_checkout()
	}
}

//go:noinline
func waitInC() {
	C.c_wait()
}

//go:noinline
func callBack() {
	C.c_call_back()
}

func init() {
	modes["cgo"] = spinInC
	waits = append(waits, waitInC, callBack)
}
