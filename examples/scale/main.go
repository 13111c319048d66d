// Command scale shows pkg/client: it gives a role more nodes, waits for them, and prints their addresses.
//
//	go run ./examples/scale STATE-DIR ROLE COUNT
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/muster/muster/pkg/client"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "scale:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 3 {
		return errors.New("give a state directory, a role and a count")
	}
	count, err := strconv.Atoi(args[2])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Minute)
	defer cancel()

	muster := client.New(args[0])
	plan, err := muster.Plan(ctx, client.PlanRequest{Scale: &client.Scale{Role: args[1], Count: count}})
	if err != nil {
		return err
	}
	for _, change := range plan.Changes {
		fmt.Println(change.Action, change.Kind, change.Name)
	}
	// Without AllowDelete, the daemon refuses a plan that would lose a server.
	if _, err := muster.Approve(ctx, plan.ID, client.Approval{}); err != nil {
		return err
	}

	status, err := muster.Status(ctx, 0)
	for err == nil && !status.Settled() {
		if status.Work.Error != "" {
			return errors.New(status.Work.Error)
		}
		status, err = muster.Status(ctx, status.Version)
	}
	for _, node := range status.Nodes {
		fmt.Println(node.Name, node.Phase, node.Addresses)
	}
	return err
}
