package promises

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

type schema struct {
	Ref        string `json:"$ref"`
	Type       json.RawMessage
	Items      *schema
	Enum       []string
	Properties map[string]schema
}

func (s schema) String() string {
	switch {
	case s.Ref != "":
		return path.Base(s.Ref)
	case s.Items != nil:
		return "[]" + s.Items.String()
	case s.Type == nil:
		return "any"
	}
	return strings.Join(regexp.MustCompile(`\w+`).FindAllString(string(s.Type), -1), "|")
}

func TestRoutesAndFields(t *testing.T) {
	server := exec.Command(cordon(t), "serve", "--listen", "127.0.0.1:0", "--pool-memory", "0")
	server.Env = []string{"HOME=" + t.TempDir()}
	log, err := server.StderrPipe()
	check(t, err)
	check(t, server.Start())
	defer func() {
		check(t, server.Process.Signal(syscall.SIGTERM))
		_, _ = io.Copy(io.Discard, log)
		check(t, server.Wait())
	}()
	first, err := bufio.NewReader(log).ReadString('\n')
	check(t, err)
	response, err := http.Get(regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(first) + "/v1/openapi.json")
	check(t, err)
	defer response.Body.Close()
	var document struct {
		Paths      map[string]map[string]struct{ Parameters []struct{ In, Name string } }
		Components struct{ Schemas map[string]schema }
	}
	check(t, json.NewDecoder(response.Body).Decode(&document))

	var have []string
	for path, methods := range document.Paths {
		for method, operation := range methods {
			route := strings.ToUpper(method) + " " + path
			have = append(have, route)
			for _, p := range operation.Parameters {
				if p.In != "path" {
					have = append(have, fmt.Sprint(route, " ", p.In, " ", p.Name))
				}
			}
		}
	}
	for name, object := range document.Components.Schemas {
		for field, s := range object.Properties {
			have = append(have, fmt.Sprintf("%s.%s %s", name, field, s))
			for _, value := range s.Enum {
				have = append(have, fmt.Sprintf("%s.%s = %s", name, field, value))
			}
		}
	}
	keep(t, "routes", have)
}
