package policy

import (
	"strings"
	"testing"
)

func TestAGlobForAllOfDockerHub(t *testing.T) {
	for entry, want := range map[string]bool{"docker.io/**": true, "docker.io/**:7": true, "docker.io/library/**": false, "docker.io/*": false} {
		c := classifierOf(t, `images: ["`+entry+`"]`)
		if c.AllowsImage("acme/redis:7") != want || !c.AllowsImage("redis:7") || c.AllowsImage("registry.test/redis:7") {
			t.Errorf("%s: want the library, %v for an account's image, and no other registry", entry, want)
		}
	}
}

func TestARefusedImageIsToldTheAllowedOnes(t *testing.T) {
	for want, layers := range map[string][]string{
		"default image, so name another with --image":        {`images: ["node:*"]`},
		`image "host". Use one of: node:22.`:                 {`images: ["node:*"]`, `images: ["node:22"]`, `image: host`},
		"Use one that is in each of [node:*] and [node:2*].": {`images: ["node:*"]`, `images: ["node:2*"]`},
		"no image in common":                                 {`images: ["node:*"]`, `images: ["python:3.13"]`},
	} {
		if d := classifierOf(t, layers...).Decide(Call{Tool: "Bash", Script: "true"}); d.Action != Deny || !strings.Contains(d.Reason, want) {
			t.Errorf("%q: got %+v, want %q", layers, d, want)
		}
	}
}
