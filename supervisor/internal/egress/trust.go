package egress

import "github.com/cordon-run/cordon/sandbox"

const (
	authorityFile = "/.cordon/ca.pem"
	bundleFile    = "/.cordon/ca-bundle.pem"
)

// systemBundles are read by what heeds no variable, such as apt and wget.
var systemBundles = []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"}

// bundleVariables are for runtimes that bring a list of authorities of their own.
var bundleVariables = []string{
	"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT", "AWS_CA_BUNDLE", "CARGO_HTTP_CAINFO",
	"DENO_CERT", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "HTTPLIB2_CA_CERTS", "NIX_SSL_CERT_FILE", "CONDA_SSL_VERIFY",
}

// Trust returns what makes a sandbox trust the gateway and the policy's roots, if there is need.
func (n *Network) Trust() (files []sandbox.ImageFile, env []string, err error) {
	authority, bundle, err := n.gateway.Trust()
	n.mu.Lock()
	defer n.mu.Unlock()
	// An image's root keeps the links below, which must not be left dangling.
	if authority != nil {
		n.authority, n.bundle = authority, bundle
	}
	if n.authority == nil || err != nil {
		return nil, nil, err
	}
	files = []sandbox.ImageFile{
		{Path: authorityFile, Data: string(n.authority)}, {Path: bundleFile, Data: string(n.bundle)},
		// Installing ca-certificates makes the system's bundle anew, with what lies there.
		{Path: "/usr/local/share/ca-certificates/cordon.crt", Link: authorityFile},
	}
	for _, path := range systemBundles {
		files = append(files, sandbox.ImageFile{Path: path, Link: bundleFile})
	}
	env = []string{"NODE_EXTRA_CA_CERTS=" + authorityFile}
	for _, name := range bundleVariables {
		env = append(env, name+"="+bundleFile)
	}
	return files, env, nil
}

// Placeholders returns the variables that stand for the secrets.
func (n *Network) Placeholders() []string { return n.gateway.Placeholders() }
