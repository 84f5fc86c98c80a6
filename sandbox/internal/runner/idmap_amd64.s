#include "textflag.h"

// func cloneAndExit(flags uintptr) int
TEXT ·cloneAndExit(SB), NOSPLIT, $0-16
	MOVQ  flags+0(FP), DI
	XORQ  SI, SI
	MOVQ  $56, AX // clone
	SYSCALL
	TESTQ AX, AX
	JNZ   parent
	XORQ  DI, DI
	MOVQ  $60, AX // exit
	SYSCALL

parent:
	MOVQ AX, ret+8(FP)
	RET
