package account

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
)

// An order is sudo's command line.
type order struct {
	user string
	// login and shell are -i and -s. idle is for the options that run nothing.
	login, shell, idle bool
	env, command       []string
}

// Sudo stands in for the program of that name, whose set-uid bit would do
// nothing here. It asks no password and keeps the environment, which holds the
// gateway's certificates. It must run on a locked thread, and returns only if it runs nothing.
func Sudo(args []string) error {
	o, err := parse(args)
	if err != nil || o.idle && len(o.command) == 0 {
		return err
	}
	to, err := find(o.user)
	if err != nil {
		return err
	}
	o.env = append([]string{
		"SUDO_USER=" + os.Getenv("USER"), "SUDO_UID=" + strconv.Itoa(os.Getuid()), "SUDO_GID=" + strconv.Itoa(os.Getgid()),
		"USER=" + to.Name, "LOGNAME=" + to.Name, "HOME=" + to.Home,
	}, o.env...)
	for _, pair := range o.env {
		name, value, _ := strings.Cut(pair, "=")
		err = cmp.Or(err, os.Setenv(name, value))
	}
	changed, failure := to.Become()
	if err = cmp.Or(err, failure); err == nil && !changed && to.UID == 0 {
		err = feignRoot()
	}
	if err != nil {
		return fmt.Errorf("become %s: %w", to.Name, err)
	}
	return o.run(to.Home)
}

func (o order) run(home string) error {
	if o.login || o.shell {
		shell := []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh")}
		if o.login {
			_ = os.Chdir(home) // It then starts where it is.
			shell = append(shell, "-l")
		}
		if len(o.command) > 0 {
			shell = append(shell, "-c", `"$0" "$@"`)
		}
		o.command = append(shell, o.command...)
	}
	if len(o.command) == 0 {
		return errors.New("name a command, as in: sudo -u NAME COMMAND")
	}
	program, err := exec.LookPath(o.command[0])
	if err != nil {
		return fmt.Errorf("%s: command not found", o.command[0])
	}
	if err = syscall.Exec(program, o.command, os.Environ()); errors.Is(err, syscall.ENOEXEC) {
		err = syscall.Exec("/bin/sh", append([]string{"sh", program}, o.command[1:]...), os.Environ())
	}
	return fmt.Errorf("%s: %w", o.command[0], err)
}

var longOptions = map[string]string{
	"--user": "-u", "--prompt": "-p", "--login": "-i", "--shell": "-s", "--validate": "-v", "--reset-timestamp": "-k",
	"--preserve-env": "-E", "--set-home": "-H", "--non-interactive": "-n", "--stdin": "-S",
}

func parse(args []string) (o order, err error) {
	o.user = Root.Name
	for len(args) > 0 && err == nil {
		word := args[0]
		name, value, assigns := strings.Cut(word, "=")
		switch {
		case word == "--":
			o.command = args[1:]
			return o, nil
		case longOptions[name] == "-u" || longOptions[name] == "-p":
			args, err = o.letters(longOptions[name][1:]+value, args[1:])
		case longOptions[name] != "":
			args, err = o.letters(longOptions[name][1:], args[1:])
		case strings.HasPrefix(word, "--"):
			err = fmt.Errorf("the sandbox's sudo has no option %s", name)
		case strings.HasPrefix(word, "-"):
			args, err = o.letters(word[1:], args[1:])
		case assigns && name != "" && !strings.Contains(name, "/"):
			o.env, args = append(o.env, word), args[1:]
		default:
			o.command = args
			return o, nil
		}
	}
	return o, err
}

// letters takes one word's options, and returns the words that are left.
func (o *order) letters(word string, rest []string) ([]string, error) {
	for i, letter := range word {
		switch letter {
		case 'u', 'p':
			value := word[i+1:]
			if value == "" && len(rest) == 0 {
				return nil, fmt.Errorf("-%c needs a value", letter)
			} else if value == "" {
				value, rest = rest[0], rest[1:]
			}
			if letter == 'u' {
				o.user = value
			}
			return rest, nil
		case 'i':
			o.login = true
		case 's':
			o.shell = true
		case 'v', 'k', 'K':
			o.idle = true
		case 'E', 'H', 'n', 'S':
		default:
			return nil, fmt.Errorf("the sandbox's sudo has no option -%c", letter)
		}
	}
	return rest, nil
}
