package tool

import (
	"fmt"
	"strings"
	"testing"
)

func TestOnlyContentMayFillACall(t *testing.T) {
	const content = 0
	for call, most := range map[string]int{
		`{"id":"@","name":"Glob","input":{"pattern":"a"}}`:                             maxText,
		`{"tier":"@","name":"Glob","input":{"pattern":"a"}}`:                           maxText,
		`{"name":"Read","input":{"file_path":"@"}}`:                                    maxText,
		`{"name":"Grep","input":{"pattern":"a","type":"@"}}`:                           maxText,
		`{"name":"Bash","input":{"command":"a","allowed_domains":["@"]}}`:              maxText,
		`{"name":"Glob","input":{"pattern":"@"}}`:                                      maxPattern,
		`{"name":"Grep","input":{"pattern":"@"}}`:                                      maxPattern,
		`{"name":"Grep","input":{"pattern":"a","glob":"@"}}`:                           maxPattern,
		`{"name":"SendUserMessage","input":{"message":"@"}}`:                           maxMessage,
		`{"name":"Bash","input":{"command":"@","description":"@"}}`:                    content,
		`{"name":"Write","input":{"file_path":"f","content":"@"}}`:                     content,
		`{"name":"Edit","input":{"file_path":"f","old_string":"@","new_string":"@."}}`: content,
		`{"name":"RunCode","input":{"language":"python","code":"@"}}`:                  content,
		`{"name":"Wasm","input":{"module":"m","args":["@"],"stdin":"@"}}`:              content,
		`{"name":"JobInput","input":{"job":"j","input":"@"}}`:                          content,
	} {
		parse := func(n int) error {
			e, err := ParseEnvelope([]byte(strings.ReplaceAll(call, "@", strings.Repeat("x", n))))
			if err == nil {
				_, err = Parse(e.Name, e.Input)
			}
			return err
		}
		if most == content {
			most = maxPattern + 1
		} else if err := parse(most + 1); err == nil || !strings.Contains(err.Error(), fmt.Sprint("may have ", most)) {
			t.Errorf("%s past its limit gave %v", call, err)
		}
		if err := parse(most); err != nil {
			t.Errorf("%s gave %v", call, err)
		}
	}
}

func TestVariablesAreCounted(t *testing.T) {
	for n, fits := range map[int]bool{1000: true, 1001: false} {
		if err := environment(new([]string))([]byte("{" + strings.Repeat(`"A":"",`, n-1) + `"A":""}`)); (err == nil) != fits {
			t.Errorf("%d variables gave %v", n, err)
		}
	}
}
