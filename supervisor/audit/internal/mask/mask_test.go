package mask

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/syntax"
)

// In a case, «…» is what must be hidden. In a token, ~ stands for a run of dummy letters.
var cases = []string{
	`GITHUB_TOKEN=«dummy» make`,
	`export DB_PASSWORD='«dummy; $two»' && run`,
	`API_KEY="«dummy two»" run`,
	`X_TOKEN="«dummy»$(reboot)"`,
	`mysql --password=«dummy» --api-key «dummy»; ls`,
	`curl -H 'Authorization: Bearer «dummy»' -H "X-Api-Key: «dummy»" localhost`,
	`curl -H "authorization: «dummy»" -u me:«dummy» localhost`,
	`echo Bearer «dummydummy»`,
	`curl -d '{"password": "«dummy two»", "n": 1}' -d "{\"token\":\"«dummy»\"}"`,
	`curl 'http://localhost/?access_token=«dummy»&page=2'`,
	`git clone https://me:«dum@my»@example.com/a@b 'redis://:«dummy;&»@localhost:1'`,
	`aws configure set aws_secret_access_key «dummy/two»`,
	`echo 'secret = «dummy»' >settings`,
	`sh -c 'X_TOKEN="«dummy two»" run'`,
	"# it's here\nX_TOKEN='«dummy two»' run",
	`echo «AKIA~» «ghp_~» «github_pat_~» «sk-proj-~» «sk-ant-~» «xoxb-~» «npm_~» «eyJ~.~.~»`,
	"cat <<E\n-----BEGIN RSA PRIVATE KEY-----\n«~+/»\n«dummy=»\n-----END RSA PRIVATE KEY-----\nE\nls",
	`printf '%s' '-----BEGIN PRIVATE KEY-----\n«~»\n-----END PRIVATE KEY-----\n'`,
	`echo a«known value»b «known+value» «a25vd24gdmFsdWU»= "«known val»…" known vale`,
	`echo «overlapping» abc`,

	`X_TOKEN=$(cat file) Y_TOKEN="$Z_TOKEN" Z_TOKEN= reboot`,
	`echo "X_TOKEN="; reboot; echo ""`,
	`echo ${X_TOKEN:-none} "Authorization: Bearer $X_TOKEN" $TOKEN:1`,
	"echo -----BEGIN PRIVATE KEY-----\nreboot now\necho -----END PRIVATE KEY-----",
	`[ "token" = word ] && run --max-tokens 5 --token-file f --no-password db --password --verbose`,
	`docker run -u 1000:1000 task-runner-with-a-long-name http://localhost:80/a@b`,
	`git commit -m 'fix the token parser' && echo "$npm_config_a_very_long_name_of_a_setting_here"`,
	`git push -u https://example.com/a`,
}

var known = new(Secrets).With("known value\n", "overlap", "lapping", "abc", "")

// shape lists a script's nodes.
func shape(t *testing.T, script string) (nodes []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	if err != nil {
		t.Fatalf("%s: %v", script, err)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		nodes = append(nodes, fmt.Sprintf("%T", node))
		return true
	})
	return nodes
}

func expand(c string) (text, want string) {
	for i, piece := range strings.Split(strings.NewReplacer("»", "«", "~", strings.Repeat("DUMMY", 8)).Replace(c), "«") {
		if text += piece; i%2 == 1 {
			piece = Placeholder
		}
		want += piece
	}
	return text, want
}

func TestHide(t *testing.T) {
	for _, c := range cases {
		text, want := expand(c)
		if got, _ := known.Hide("", text); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
		// A secret with a blank is two words unless it is quoted.
		if !strings.Contains(c, "a«known value") && !slices.Equal(shape(t, text), shape(t, want)) {
			t.Errorf("masking changed the syntax of %s", text)
		}
	}
}

func TestHideAnArgument(t *testing.T) {
	for _, c := range [][2]string{{"--password", "«dummy; two»"}, {"-u", "me:«dummy»"}, {"--token", "--verbose"}, {"-u", "0:0"}, {"--name", "word"}} {
		text, want := expand(c[1])
		if got, _ := known.Hide(c[0], text); got != want {
			t.Errorf("after %s: got %s, want %s", c[0], got, want)
		}
	}
}

func FuzzHide(f *testing.F) {
	for _, c := range cases {
		text, _ := expand(c)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, found := known.Hide("", text)
		if strings.Contains(got, "known value") || len(found) == 0 && got != text || strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Errorf("%q became %q", text, got)
		}
	})
}

// BenchmarkHide has texts that make the scanner look ahead at every step.
func BenchmarkHide(b *testing.B) {
	for _, unit := range []string{"go test ./... ", "a://", "-u ", "-u=", "eyJaaaaaaaaa.a ", "bearer ", "token:"} {
		text := strings.Repeat(unit, 128<<10/len(unit))
		b.Run(unit, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				known.Hide("", text)
			}
		})
	}
}
