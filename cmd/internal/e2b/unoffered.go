package e2b

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"

	"connectrpc.com/connect"

	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor/api"
)

const (
	noVolumes = `Cordon does not offer volumes; keep files in a snapshot, or give the server a --workspace`
	noIngress = `Cordon does not offer public ingress; reach a sandbox's port with "cordon session forward"`
	noSecrets = `Cordon does not offer secrets or header rules from a client; the operator lists them under "secrets" and "egress.http" in the policy`
)

// features has the refusal of each thing of E2B's that is not offered, by the
// route, setting or template that asks for it.
var features = map[string]string{
	"/templates":       `Cordon does not offer template builds or tags; the operator names an image under "templates" in the policy`,
	"/volumes":         noVolumes,
	"/volumecontent":   noVolumes,
	"volumeMounts":     noVolumes,
	"/secrets":         noSecrets,
	"rules":            noSecrets,
	"code-interpreter": "Cordon does not offer the code-interpreter kernel; run code with commands.run",
	"mcp":              "Failed to start MCP gateway: Cordon does not offer one inside a sandbox; its own tools are at /mcp",
	"iam":              "Cordon does not offer workload identity (iam)",
	"egressProxy":      "Cordon does not offer an egress proxy of a client's choosing; every connection goes through its gateway",
	"dnsServers":       "Cordon does not offer DNS servers of a client's choosing; its gateway resolves every name",
	"memory":           "Cordon does not offer snapshots of memory; a snapshot holds files",

	"ingress": noIngress, "allowPublicTraffic": noIngress, "exposeLocalhostPorts": noIngress, "maskRequestHost": noIngress, "httpsPorts": noIngress,
}

// notOffered names a feature or, if there is none by that key, what was asked for.
func notOffered(key, asked string) error {
	return errorf(connect.CodeUnimplemented, "%s", cmp.Or(features[key], fmt.Sprintf("Cordon does not offer %.200s", asked)))
}

// maxBody bounds a request that is JSON.
const maxBody = 1 << 20

// readBody is decode for a request's, which may be empty.
func readBody[T any](r *http.Request, into *T, offered ...string) error {
	data, err := io.ReadAll(io.LimitReader(r.Body, maxBody+1))
	if err != nil {
		return err
	} else if len(data) > maxBody {
		return service.Refuse(api.TooLarge, "the request's body is larger than %d MiB", maxBody>>20)
	}
	return decode(data, into, offered...)
}

// decode refuses any setting but those offered, unless it asks for nothing.
func decode[T any](data []byte, into *T, offered ...string) error {
	if len(data) == 0 {
		return nil
	}
	var settings map[string]json.RawMessage
	if err := cmp.Or(json.Unmarshal(data, into), json.Unmarshal(data, &settings)); err != nil {
		return service.Refuse(api.Invalid, "the body is not the JSON that this route takes: %.300v", err)
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !slices.Contains(offered, name) && !slices.Contains([]string{"null", "false", `""`, "[]", "{}"}, string(settings[name])) {
			return notOffered(name, "the setting "+name)
		}
	}
	return nil
}
