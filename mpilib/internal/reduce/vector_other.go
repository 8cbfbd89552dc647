//go:build !amd64 && !arm64

package reduce

func vectorKernels() vectorSet { return vectorSet{} }
