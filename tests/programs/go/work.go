package main

import (
	"bytes"
	"compress/flate"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"sort"
	"time"
)

type item struct {
	Name  string
	Tags  map[string]int
	Parts []item
}

func catalog(depth int) (made item) {
	made = item{Name: fmt.Sprint("item ", time.Now().UnixNano()), Tags: map[string]int{"depth": depth}}
	for i := 0; i < depth; i++ {
		made.Parts = append(made.Parts, catalog(depth-1))
	}
	sort.Slice(made.Parts, func(a, b int) bool { return made.Parts[a].Name > made.Parts[b].Name })
	return made
}

// What a service does: it allocates, encodes, hashes, reads the clock and makes system calls.
func busy() {
	null, _ := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, 1)
	fmt.Println("ready")
	for {
		text, _ := json.Marshal(catalog(4))
		json.Unmarshal(text, &item{})
		packed.Reset()
		packer.Reset(&packed)
		packer.Write(text)
		packer.Close()
		fmt.Fprintf(null, "%x", sha256.Sum256(packed.Bytes()))
	}
}

// Nearly all of its time is in the vDSO, on the system stack.
func clock() {
	fmt.Println("ready")
	for start := time.Now(); ; {
		total += uint64(time.Since(start)) + uint64(time.Now().Unix())
	}
}
