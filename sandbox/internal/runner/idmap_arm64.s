#include "textflag.h"

// func cloneAndExit(flags uintptr) int
TEXT ·cloneAndExit(SB), NOSPLIT, $0-16
	MOVD flags+0(FP), R0
	MOVD $0, R1
	MOVD $220, R8 // clone
	SVC
	CBNZ R0, parent
	MOVD $93, R8  // exit
	SVC

parent:
	MOVD R0, ret+8(FP)
	RET
