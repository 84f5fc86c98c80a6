package firecracker

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

// A field is one that Firecracker 1.16 accepts in a request.
type field struct {
	required bool
	kind     any // a value of its JSON type
	oneOf    []any
	fields   object
}

type object map[string]field

var (
	text, flag, number = field{kind: ""}, field{kind: false}, field{kind: 0.0}
	nested, list       = field{kind: map[string]any{}}, field{kind: []any{}}
)

func required(f field) field {
	f.required = true
	return f
}

func oneOf(values ...any) field { return field{kind: "", oneOf: values} }

// schema has the requests that the driver may make, less their deprecated
// fields. Those for network devices and the metadata service are left out.
var schema = map[string]object{
	"GET /version": nil,
	"PUT /machine-config": {
		"vcpu_count": required(number), "mem_size_mib": required(number),
		"smt": flag, "track_dirty_pages": flag, "huge_pages": oneOf("None", "2M"),
	},
	"PUT /boot-source": {"kernel_image_path": required(text), "initrd_path": text, "boot_args": text},
	"PUT /drives/root": {
		"drive_id": required(oneOf("root")), "is_root_device": required(flag), "path_on_host": required(text),
		"is_read_only": flag, "partuuid": text, "rate_limiter": nested,
		"cache_type": oneOf("Unsafe", "Writeback"), "io_engine": oneOf("Sync", "Async"),
	},
	"PUT /vsock":   {"guest_cid": required(number), "uds_path": required(text)},
	"PUT /actions": {"action_type": required(oneOf("InstanceStart", "SendCtrlAltDel", "FlushMetrics"))},
	"PATCH /vm":    {"state": required(oneOf("Paused", "Resumed"))},
	"PUT /snapshot/create": {
		"snapshot_path": required(text), "mem_file_path": required(text), "snapshot_type": oneOf("Full", "Diff"),
	},
	"PUT /snapshot/load": {
		"snapshot_path": required(text), "resume_vm": flag, "track_dirty_pages": flag, "clock_realtime": flag,
		"network_overrides": list, "vsock_override": nested,
		"mem_backend": {required: true, kind: nested.kind, fields: object{
			"backend_type": required(oneOf("File", "Uffd")), "backend_path": required(text),
		}},
	},
}

func validate(request string, body []byte) (values map[string]any, err error) {
	fields, known := schema[request]
	if !known {
		return nil, fmt.Errorf("unknown request %s", request)
	}
	if len(body) > 0 {
		if err := json.Unmarshal(body, &values); err != nil {
			return nil, err
		}
	}
	return values, fields.check(values)
}

func (o object) check(values map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		value := values[name]
		switch f, known := o[name]; {
		case !known:
			return fmt.Errorf("unknown field %s", name)
		case fmt.Sprintf("%T", value) != fmt.Sprintf("%T", f.kind), f.oneOf != nil && !slices.Contains(f.oneOf, value):
			return fmt.Errorf("bad value for %s: %v", name, value)
		case f.fields != nil:
			if err := f.fields.check(value.(map[string]any)); err != nil {
				return err
			}
		}
	}
	for name, f := range o {
		if _, given := values[name]; f.required && !given {
			return fmt.Errorf("missing field %s", name)
		}
	}
	return nil
}

// The other tests rest on these refusals.
func TestSchemaRefuses(t *testing.T) {
	for _, c := range []struct{ request, body, want string }{
		{"PUT /mmds", `{}`, "unknown request"},
		{"PUT /machine-config", `{"vcpu_count":1,"mem_size_mib":1,"ht_enabled":false}`, "unknown field ht_enabled"},
		{"PUT /vsock", `{"guest_cid":3}`, "missing field uds_path"},
		{"PUT /vsock", `{"guest_cid":null,"uds_path":"v"}`, "bad value for guest_cid"},
		{"PATCH /vm", `{"state":"paused"}`, "bad value for state"},
		{"PUT /snapshot/load", `{"snapshot_path":"s","mem_backend":{"backend_type":"File"}}`, "missing field backend_path"},
	} {
		if _, err := validate(c.request, []byte(c.body)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s %s gave %v, want %s", c.request, c.body, err, c.want)
		}
	}
}
