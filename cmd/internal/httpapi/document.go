package httpapi

import (
	"bytes"
	"encoding/json"
	"net/http"
	"path"
	"reflect"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"github.com/cordon-run/cordon/supervisor/policy"
)

const (
	jsonType   = "application/json"
	eventsType = "text/event-stream"
	bytesType  = "application/octet-stream"
	schemasAt  = "#/components/schemas/"
)

// policyLimits is how a policy.Limits is written.
type policyLimits struct {
	Timeout string  `json:"timeout,omitempty"`
	Memory  string  `json:"memory,omitempty"`
	CPUs    float64 `json:"cpus,omitempty"`
	Pids    int     `json:"pids,omitempty"`
	Disk    string  `json:"disk,omitempty"`
	Output  int     `json:"output,omitempty"`
	Require bool    `json:"require,omitempty"`
}

func newDocument(version string) huma.Config {
	schemas := huma.NewMapRegistry(schemasAt, func(t reflect.Type, hint string) string {
		name := huma.DefaultSchemaNamer(t, hint)
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if strings.Contains(t.Name(), "/published.") { // A list of them.
			return "Published" + name
		}
		return map[string]string{"policy": "Policy", "audit": "Audit", "published": "Published"}[path.Base(t.PkgPath())] + name
	})
	schemas.RegisterTypeAlias(reflect.TypeFor[policy.Limits](), reflect.TypeFor[policyLimits]())
	format := huma.Format{
		Unmarshal: func(data []byte, v any) error { return json.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), v) },
		Marshal:   encode[any],
	}
	return huma.Config{
		OpenAPI: &huma.OpenAPI{
			OpenAPI:    "3.1.0",
			Info:       &huma.Info{Title: "Cordon", Version: version, Description: "Runs AI agents' tool calls in sandboxes."},
			Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}},
			Security:   []map[string][]string{{"token": {}}},
		},
		Formats: map[string]huma.Format{jsonType: format, "json": format}, DefaultFormat: jsonType,
	}
}

// serveDocument is for a document that has all its routes.
func serveDocument(document *huma.OpenAPI) http.HandlerFunc {
	schemas, sent := document.Components.Schemas, map[*huma.Schema]bool{}
	failure := &huma.Response{Description: "A problem.", Content: content(problemType, schemas.Schema(reflect.TypeFor[problem](), true, ""))}
	for _, item := range document.Paths {
		for _, o := range []*huma.Operation{item.Get, item.Post, item.Put, item.Patch, item.Delete} {
			if o == nil {
				continue
			}
			if o.Responses["default"] = failure; o.RequestBody != nil {
				for _, media := range o.RequestBody.Content {
					mark(sent, schemas, media.Schema)
				}
			}
		}
	}
	// Later releases add fields to answers, and clients must let them.
	for _, schema := range schemas.Map() {
		if !sent[schema] {
			schema.AdditionalProperties = nil
		}
	}
	text := sync.OnceValues(func() (json.RawMessage, error) { return json.Marshal(document) })
	return func(w http.ResponseWriter, _ *http.Request) {
		if text, err := text(); err != nil {
			Fail(w, err)
		} else {
			writeJSON(w, http.StatusOK, jsonType, text)
		}
	}
}

// mark adds a schema and those within it.
func mark(marked map[*huma.Schema]bool, schemas huma.Registry, s *huma.Schema) {
	if s != nil && s.Ref != "" {
		s = schemas.SchemaFromRef(s.Ref)
	}
	if s == nil || marked[s] {
		return
	}
	marked[s] = true
	mark(marked, schemas, s.Items)
	for _, property := range s.Properties {
		mark(marked, schemas, property)
	}
}

func content(mediaType string, schema *huma.Schema) map[string]*huma.MediaType {
	return map[string]*huma.MediaType{mediaType: {Schema: schema}}
}

func schemaOf[T any](r router) *huma.Schema {
	return r.api.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[T](), true, "")
}

// rawSchema is that of text or bytes.
func rawSchema(mediaType string) *huma.Schema {
	if mediaType == bytesType || strings.HasSuffix(mediaType, "*") {
		return &huma.Schema{Type: huma.TypeString, Format: "binary"}
	}
	return &huma.Schema{Type: huma.TypeString}
}

// takes describes a body that the handler reads.
func (o operation) takes(mediaType string, schema *huma.Schema) operation {
	o.ownBody = &huma.RequestBody{Required: mediaType != bytesType, Content: content(mediaType, schema)}
	return o
}

// gives describes an answer that the handler writes, or a further form of it.
func (o operation) gives(status int, description, mediaType string, schema *huma.Schema) operation {
	key := strconv.Itoa(status)
	if o.Responses[key] == nil {
		o.Responses[key], o.DefaultStatus = &huma.Response{Description: description, Content: map[string]*huma.MediaType{}}, status
	}
	if mediaType != "" {
		o.Responses[key].Content[mediaType] = &huma.MediaType{Schema: schema}
	}
	return o
}

// givesRaw is gives for text or bytes.
func (o operation) givesRaw(description, mediaType string) operation {
	return o.gives(http.StatusOK, description, mediaType, rawSchema(mediaType))
}
