package pull

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

const accepted = types.OCIImageIndex + "," + types.OCIManifestSchema1 + "," + types.DockerManifestList + "," + types.DockerManifestSchema2

// A registry is a source. It reads only its own repository, never the URLs that a descriptor may list.
type registry struct {
	*job
	host       string
	repository name.Repository
	// reference is a tag or a digest.
	reference string
	network   *network
	login     login
	client    http.Client
}

func newRegistry(j *job, canonical string) (*registry, error) {
	host, rest, _ := strings.Cut(canonical, "/")
	i := strings.IndexAny(rest, "@:")
	r := &registry{job: j, host: host, reference: rest[i+1:], network: newNetwork(host)}
	var options []name.Option
	if r.network.local {
		options = append(options, name.Insecure)
	}
	server, err := name.NewRegistry(host, options...)
	r.repository = server.Repo(rest[:i])
	return r, err
}

func (r *registry) close() { r.network.CloseIdleConnections() }

// resolve logs in, and returns the manifest or index that the reference stands for.
func (r *registry) resolve(ctx context.Context) (data []byte, digest v1.Hash, err error) {
	r.login = findLogin(ctx, r.repository)
	if r.login.failure != nil && ctx.Err() == nil {
		r.progress.say("Going on without credentials: %v", r.login.failure)
	}
	var header http.Header
	err = r.retry(ctx, func() (err error) {
		r.client.Transport, err = transport.NewWithContext(ctx, r.repository.Registry, r.login, r.network, []string{r.repository.Scope(transport.PullScope)})
		if err == nil {
			data, header, err = r.document(ctx, "manifests/"+r.reference)
		}
		return err
	})
	if status(err) == http.StatusNotFound {
		err = fmt.Errorf("%s has no such image; check its name and tag (%w)", r.host, err)
	}
	if err != nil {
		return nil, digest, err
	}
	digest = digestOf(data)
	want, err := v1.NewHash(r.reference)
	if err != nil { // A tag. Schema 1 has digests of another kind, and is refused later.
		want, err = v1.NewHash(header.Get("Docker-Content-Digest"))
		if err != nil || want.Algorithm != digest.Algorithm || header.Get("Content-Type") == string(types.DockerManifestSchema1Signed) {
			return data, digest, nil
		}
	}
	if err := verify(digest, want); err != nil {
		return nil, digest, fmt.Errorf("its manifest: %w", err)
	}
	return data, digest, nil
}

func (r *registry) get(ctx context.Context, path string, offset int64) (*http.Response, error) {
	// The transport changes the scheme for a registry that has answered in plain HTTP.
	url := "https://" + r.repository.RegistryStr() + "/v2/" + r.repository.RepositoryStr() + "/" + path
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	if strings.HasPrefix(path, "manifests/") {
		req.Header.Set("Accept", string(accepted))
	}
	if offset > 0 {
		req.Header.Set("Range", fmt.Sprintf("bytes=%d-", offset))
	}
	resp, err := r.client.Do(req)
	if err != nil {
		return nil, err
	}
	if err := transport.CheckError(resp, http.StatusOK, http.StatusPartialContent); err != nil {
		resp.Body.Close()
		return nil, err
	}
	return resp, nil
}

func (r *registry) document(ctx context.Context, path string) ([]byte, http.Header, error) {
	resp, err := r.get(ctx, path, 0)
	if err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	data, err := readDocument(resp.Body)
	return data, resp.Header, err
}

func (r *registry) verified(ctx context.Context, folder string, d v1.Descriptor) (data []byte, err error) {
	err = r.retry(ctx, func() (err error) {
		data, _, err = r.document(ctx, folder+d.Digest.String())
		return err
	})
	if err != nil {
		return nil, err
	}
	return data, verify(digestOf(data), d.Digest)
}

func (r *registry) manifest(ctx context.Context, d v1.Descriptor) ([]byte, error) {
	return r.verified(ctx, "manifests/", d)
}

func (r *registry) config(ctx context.Context, d v1.Descriptor) ([]byte, error) {
	return r.verified(ctx, "blobs/", d)
}

// layer downloads all of a blob, so that nothing is unpacked before it is verified.
func (r *registry) layer(ctx context.Context, d v1.Descriptor) (io.ReadCloser, error) {
	f, err := r.store.Scratch(ctx)
	if err != nil {
		return nil, err
	}
	sum := sha256.New()
	var have int64
	err = r.retry(ctx, func() error {
		n, err := r.download(ctx, io.MultiWriter(f, sum, r.progress), d, have)
		if have += n; err != nil && n > 0 {
			return advanced{err}
		}
		return err
	})
	if err == nil {
		_, err = f.Seek(0, io.SeekStart)
		err = errors.Join(err, verify(hashOf(sum.Sum(nil)), d.Digest))
	}
	if err != nil {
		f.Close()
		return nil, err
	}
	return f, nil
}

// download copies a blob from an offset, and never past its stated size.
func (r *registry) download(ctx context.Context, w io.Writer, d v1.Descriptor, offset int64) (int64, error) {
	resp, err := r.get(ctx, "blobs/"+d.Digest.String(), offset)
	if offset > 0 && status(err) == http.StatusRequestedRangeNotSatisfiable {
		resp, err = r.get(ctx, "blobs/"+d.Digest.String(), 0)
	}
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusPartialContent {
		if _, err := io.CopyN(io.Discard, resp.Body, offset); err != nil {
			return 0, err
		}
	}
	return io.Copy(w, io.LimitReader(resp.Body, d.Size-offset))
}
