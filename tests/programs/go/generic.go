//go:build go1.18

package main

//go:noinline
func await[T any](values chan T) T {
	return <-values
}

func init() {
	waits = append(waits, func() { await(make(chan string)) })
}
