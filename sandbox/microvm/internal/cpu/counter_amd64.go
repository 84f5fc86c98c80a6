package cpu

func counter() uint64
