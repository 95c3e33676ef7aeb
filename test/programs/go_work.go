// A service's usual work: goroutines, channels, allocation and GC, maps, sorting, JSON, deep
// recursion, the clock, recovered faults, and calls from Go to C and back. Its arguments are a
// number of seconds, and optionally the one job to run. It needs go_work_cgo.go or go_work_pure.go.
// With PRINT_TRACEBACKS set, it prints the stack at each call of crunch.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"runtime"
	"sort"
	"strconv"
	"strings"
	"sync"
	"time"
)

type reading struct {
	Sensor string
	Values []float64
	Tags   map[string]int
	Next   *reading
}

var sink int

func mix(a, b int) int { return a*31 + b }

func fold(sum, i int) int { return mix(sum, i) ^ mix(i, 7) }

var tracing = os.Getenv("PRINT_TRACEBACKS") != ""

// Prints its caller's stack as Go sees it, with the function and line of each frame.
func printTraceback() {
	pcs := make([]uintptr, 1000)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(2, pcs)])
	var places []string
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		places = append(places, fmt.Sprint(frame.Function, ":", frame.Line))
	}
	fmt.Println(strings.Join(places, " "))
}

//go:noinline
func crunch(n int) (sum int) {
	if tracing {
		printTraceback()
	}
	for i := 0; i < n; i++ {
		sum = fold(sum, i)
	}
	return
}

func newReadings(count int) (first *reading) {
	for i := 0; i < count; i++ {
		tags := map[string]int{"unit": i, "rack": i % 7}
		first = &reading{"sensor" + strconv.Itoa(i), make([]float64, i%16), tags, first}
	}
	return
}

func codeJSON() {
	var copied reading
	text, _ := json.Marshal(newReadings(12))
	if json.Unmarshal(text, &copied) != nil || copied.Sensor != "sensor11" {
		panic("the copy differs")
	}
}

func sortKeys() {
	counts := map[string]int{}
	for i := 0; i < 1000; i++ {
		counts[fmt.Sprint(i*7919%701)]++
	}
	var keys []string
	for key := range counts {
		keys = append(keys, key)
	}
	sort.Slice(keys, func(a, b int) bool { return keys[a] < keys[b] })
}

func passMessages() {
	messages := make(chan int)
	go func() {
		for i := 0; i < 200; i++ {
			messages <- i
		}
		close(messages)
	}()
	for message := range messages {
		sink += message
	}
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return crunch(20000)
	}
	return descend(depth-1) + 1
}

// A new goroutine has a small stack, which must grow.
func growStack() {
	done := make(chan int)
	go func() { done <- descend(600) }()
	sink += <-done
}

func readClock() {
	for i := 0; i < 300; i++ {
		sink += time.Now().Nanosecond()
	}
}

//go:noinline
func load(from *int) int { return *from }

func recoverFault() {
	defer func() {
		recover()
		sink += crunch(100000)
	}()
	sink += load(nil)
}

var jobs = map[string]func(){
	"json":     codeJSON,
	"sort":     sortKeys,
	"allocate": func() { newReadings(3000) },
	"channels": passMessages,
	"grow":     growStack,
	"clock":    readClock,
	"fault":    recoverFault,
	"c":        callC,
}

func work(end time.Time, finished *sync.WaitGroup) {
	defer finished.Done()
	for time.Now().Before(end) {
		for name, job := range jobs {
			if len(os.Args) < 3 || os.Args[2] == name {
				job()
			}
		}
	}
}

func main() {
	var finished sync.WaitGroup
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for i := 0; i < 4; i++ {
		finished.Add(1)
		go work(time.Now().Add(time.Duration(seconds*float64(time.Second))), &finished)
	}
	finished.Wait()
	fmt.Println("done")
}
