package mpi

import "context"

type collState struct{}

type collSession struct{}

func (s *Session) startCollectives() {}

func (*collSession) sendFinal() {}

func (*collSession) verify(context.Context) error { return nil }
