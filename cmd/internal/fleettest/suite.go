package fleettest

import (
	"flag"
	"log"
	"testing"
)

// A Suite is a package's tests, which the flag -fleet sends through fleets on one Cluster.
type Suite struct {
	wanted *bool
	tests  *testing.M
	// Cluster is nil without the flag.
	Cluster *Cluster
}

// NewSuite is for TestMain, which then calls Run.
func NewSuite(m *testing.M) *Suite {
	return &Suite{wanted: flag.Bool("fleet", false, "test two fronts and three workers in place of each server"), tests: m}
}

// Run returns the exit status.
func (s *Suite) Run() int {
	if flag.Parse(); !*s.wanted {
		return s.tests.Run()
	}
	var err error
	if s.Cluster, err = NewCluster(3); err != nil {
		log.Fatal(err)
	}
	status := s.tests.Run()
	if err := s.Cluster.Close(); err != nil {
		log.Fatal(err)
	}
	return status
}
