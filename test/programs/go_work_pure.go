// The part of go_work.go for a build without cgo.
package main

func callC() {}
