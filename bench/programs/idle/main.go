// Idle does nothing, which shows what the Go runtime alone adds to a step.
package main

func main() {}
