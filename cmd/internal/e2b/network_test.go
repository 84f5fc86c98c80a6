package e2b

import "testing"

func TestAllowingAllOfIPv6KeepsTheDenials(t *testing.T) {
	for _, denied := range []string{"0.0.0.0/0", "192.0.2.0/24"} {
		egress, _, err := network{AllowOut: []string{"::/0"}, DenyOut: []string{denied}}.narrowing()
		if err != nil || egress == nil || len(egress.Allow) > 0 {
			t.Errorf("with %s denied: got %+v, %v", denied, egress, err)
		}
	}
}
