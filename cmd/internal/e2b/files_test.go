package e2b

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestAFormsPartsAreCounted(t *testing.T) {
	r := httptest.NewRequest(http.MethodPost, filesPath, strings.NewReader(strings.Repeat("--b\r\n\r\n\r\n", maxParts+1)+"--b--"))
	r.Header.Set("Content-Type", "multipart/form-data; boundary=b")
	if err := eachUpload(r, nil); err == nil || !strings.Contains(err.Error(), "more than 100000 parts") {
		t.Errorf("got %v", err)
	}
}
