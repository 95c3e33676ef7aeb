// Has each kind of Go frame once, for single-stepping `traced`.
package main

/*
void backInGo(int depth);

static __attribute__((noinline, unused)) void relay_in_c(int depth)
{
	volatile char varying[depth + 1]; // The frame is then found through its frame pointer.

	varying[depth] = 0;
	backInGo(depth + varying[depth]);
	__asm__ volatile("");
}
*/
import "C"

import (
	"bytes"
	"runtime"
	"time"
	"unsafe"
)

type shape interface{ area() int }

type square struct{ side int }

// Its method is reached through a wrapper that ends in a tail call.
type tile struct{ *square }

type record struct{ words [40]int }

var (
	sink   int
	kept   []*record
	shapes = []shape{&square{2}, tile{&square{3}}}
	counts = map[string]int{"one": 1}
)

//go:noinline
func (s *square) area() int { return s.side * s.side }

//go:noinline
func leafWithFrame(at int) int {
	var local [6]int
	local[at%6] = at
	return local[sink&3]
}

//go:noinline
func largeFrame(at int) int {
	var local [4200 / unsafe.Sizeof(at)]int
	local[at] = leafWithFrame(at)
	return local[sink&3]
}

//go:noinline
func recurse(depth int) int {
	if depth == 0 {
		return 1
	}
	return recurse(depth-1) + depth
}

//export backInGo
func backInGo(depth C.int) {
	sink += int(time.Now().Unix())
	if depth > 0 {
		C.relay_in_c(depth - 1)
	}
}

//go:noinline
func traced() {
	defer func() { sink += recurse(3) }()
	for _, each := range shapes {
		sink += each.area()
	}
	sink += largeFrame(5) // The stack must grow.
	counts["two"] += bytes.IndexByte([]byte("a byte in a short text"), 'x')
	copied := *kept[0]
	kept = append(kept, &copied)
	C.relay_in_c(1)
}

func main() {
	runtime.LockOSThread()
	kept = append(kept, new(record))
	C.relay_in_c(0) // The first call to C waits for the runtime, and binds libc's functions.
	traced()
}
