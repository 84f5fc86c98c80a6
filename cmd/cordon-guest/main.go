// Command cordon-guest is PID 1 in every Linux sandbox. Cordon starts it; people do not.
package main

import "github.com/cordon-run/cordon/guest"

func main() { guest.Main() }
