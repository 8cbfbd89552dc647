package ess

import "context"

// Open finds out what launched this process and joins its job.
func Open(context.Context, Options) (*Handle, error) {
	return openSingleton(), nil
}
