package servecmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/cli"
	"github.com/cordon-run/cordon/cmd/internal/console"
	"github.com/cordon-run/cordon/cmd/internal/httpapi"
	"github.com/cordon-run/cordon/cmd/internal/service"
	"github.com/cordon-run/cordon/supervisor"
	"github.com/cordon-run/cordon/supervisor/api"
)

// linkPath answers only on a server's private socket.
const linkPath = "/sign-in-link"

// An inviter writes links that sign in to the console as the admin.
type inviter struct {
	console *console.Console
	serving *service.Serving
	url     string
}

// browserURL names a host where the server listens on every address.
func browserURL(url string, at net.Addr, hosts []string) string {
	if tcp, ok := at.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return "https://" + net.JoinHostPort(append(hosts, "localhost")[0], strconv.Itoa(tcp.Port))
	}
	return url
}

func (i inviter) invite(w io.Writer) {
	url := i.url
	if socket, ok := strings.CutPrefix(url, "unix:"); ok {
		fmt.Fprintf(w, "A browser cannot open a Unix socket. Forward a port to it first, as with:\n  ssh -N -L %s:%s HOST\n", api.DefaultAddress, socket)
		url = "http://" + api.DefaultAddress
	}
	fmt.Fprintf(w, "Sign in to the console. The link works once, within %.0f minutes:\n  %s%s\n", console.LinkLifetime.Minutes(), url, i.console.Link(i.serving.AdminToken))
}

// greet writes to standard output, since the log holds nothing that lets anyone in.
func (i inviter) greet(withLink bool) {
	if withLink && !outputIsJournal() {
		i.invite(os.Stdout)
	} else {
		fmt.Println(`"cordon console" prints a link that signs in to the console.`)
	}
}

// outputIsJournal reports whether systemd keeps standard output as a log.
func outputIsJournal() bool {
	var stat syscall.Stat_t
	return syscall.Fstat(syscall.Stdout, &stat) == nil && os.Getenv("JOURNAL_STREAM") == fmt.Sprintf("%d:%d", stat.Dev, stat.Ino)
}

func (i inviter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if !service.CallerFrom(r.Context()).Local {
		httpapi.Fail(w, service.Refuse(api.Forbidden, `links are only for "cordon console", on the server's machine`))
		return
	}
	i.invite(w)
}

// ConsoleCommand returns "cordon console".
func ConsoleCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "console",
		Short: "Print a link that signs in to the web console",
		Long: `Print a link that signs in as the admin, for each cordon serve that runs with this
$CORDON_HOME. From another machine or account, sign in with a token instead.`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return cli.WithSupervisor(cli.TierOptions{}, func(sup *supervisor.Supervisor) error { return printLinks(sup.Home()) })
		},
	}
}

func printLinks(home string) error {
	run, err := os.Open(filepath.Join(home, "server", "run"))
	var names []string
	if err == nil {
		defer run.Close()
		names, err = run.Readdirnames(0)
	}
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	var links string
	for _, name := range names {
		if filepath.Ext(name) == ".sock" {
			links += askForLink(fmt.Sprintf("/proc/self/fd/%d/%s", run.Fd(), name)) // The whole path may be too long for a socket.
		}
	}
	if links == "" {
		return fmt.Errorf("no server runs with the state in %s; start one with cordon serve", home)
	}
	_, err = fmt.Print(links)
	return err
}

// askForLink returns nothing for a process that has died, or is no server.
func askForLink(socket string) string {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	link, _ := service.Ask(ctx, socket, linkPath) // It is then empty.
	return link
}
