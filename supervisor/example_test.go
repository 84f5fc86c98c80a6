package supervisor_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/cordon-run/cordon/sandbox"
	"github.com/cordon-run/cordon/sandbox/namespace"
	"github.com/cordon-run/cordon/supervisor"
)

func Example() {
	ctx := context.Background()
	home, err := os.MkdirTemp("", "cordon-")
	if err != nil {
		log.Fatal(err)
	}
	sup, err := supervisor.New(supervisor.Config{Home: home, Backends: []sandbox.Backend{namespace.New(namespace.Options{})}})
	if err != nil {
		log.Fatal(err)
	}
	session, err := sup.NewSession(ctx, supervisor.SessionOptions{})
	if err != nil {
		log.Fatal(err)
	}

	result := session.Do(ctx, supervisor.Call{
		Name:  "Bash",
		Input: json.RawMessage(`{"command": "mkdir out; echo $((6 * 7)) | tee out/answer.txt"}`),
	})
	fmt.Print(result.Status, " ", result.Artifacts[0].Path, " ", result.Content)

	if err := errors.Join(session.Close(), sup.Close(), os.RemoveAll(home)); err != nil {
		log.Fatal(err)
	}
	// Output: ok out/answer.txt 42
}
