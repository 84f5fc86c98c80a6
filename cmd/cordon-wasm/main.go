// Command cordon-wasm is the worker in which Cordon runs WASI modules.
package main

import "github.com/cordon-run/cordon/sandbox/wasm/worker"

func main() { worker.Main() }
