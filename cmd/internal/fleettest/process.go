package fleettest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"time"
)

// patience only ends tests that would otherwise hang.
const patience = 3 * time.Minute

// A Process is a program that can be ended and started again.
type Process struct {
	args, env []string
	log       string
	cmd       *exec.Cmd
	ended     chan struct{}
	// logged is how much of the log is from earlier lives.
	logged int
}

// Start begins another life.
func (p *Process) Start() error {
	log, err := os.OpenFile(p.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	p.logged += len(p.Log())
	cmd, ended := exec.Command(p.args[0], p.args[1:]...), make(chan struct{})
	cmd.Env, cmd.Dir, cmd.Stderr, cmd.SysProcAttr = p.env, "/", log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.ended = cmd, ended
	go func() {
		_ = cmd.Wait() // Wait reads the state.
		close(ended)
	}()
	return nil
}

// Log returns what it has said in this life.
func (p *Process) Log() string {
	text, _ := os.ReadFile(p.log) // It has then said nothing.
	return string(text[min(p.logged, len(text)):])
}

// Await returns the last group of a pattern, once that is in its log.
func (p *Process) Await(pattern string) (string, error) {
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		running := p.Running()
		if found := wanted.FindStringSubmatch(p.Log()); found != nil {
			return found[len(found)-1], nil
		}
		if !running || time.Now().After(deadline) {
			return "", fmt.Errorf("%s never said %q:\n%s", p.log, pattern, p.Log())
		}
	}
}

// Running reports whether it has been started, and has not ended.
func (p *Process) Running() bool {
	select {
	case <-p.ended:
		return false
	default:
		return p.cmd != nil
	}
}

// Signal does nothing to one that has ended.
func (p *Process) Signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// Kill returns once it is dead.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.ended
}

// Stop asks it to end, and is Wait.
func (p *Process) Stop() error {
	p.Signal(syscall.SIGTERM)
	return p.Wait()
}

// Wait fails unless it ends well.
func (p *Process) Wait() error {
	select {
	case <-p.ended:
	case <-time.After(patience):
		p.Signal(syscall.SIGQUIT)
		<-p.ended
	}
	if p.cmd.ProcessState.Success() {
		return nil
	}
	return errors.New(p.log + " ended with " + p.cmd.ProcessState.String() + ":\n" + p.Log())
}
