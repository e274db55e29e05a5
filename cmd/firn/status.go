package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/firn-id/firn/cmd/firn/internal/advice"
	"github.com/firn-id/firn/cmd/firn/internal/cli"
	"github.com/firn-id/firn/cmd/firn/internal/flags"
	"github.com/firn-id/firn/cmd/firn/internal/report"
	"github.com/firn-id/firn/pkg/client"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:  "status",
		Usage: "Show a node's state; exit 1 unless it is ready",
		Description: `Serves as a health check where there is no curl. Of several nodes, all must be ready.
If a node wants a token and none is given, it shows only whether the node is ready.

Examples:
  firn status
  firn status --json --url http://10.0.0.5:8080`,
		Flags:  append(flags.Client(), cli.SwitchFlag("json", "print the node's JSON as it is")),
		Action: status,
	}
}

func status(c *cli.Context) error {
	config := flags.ReadClient(c)
	config.MaxAttempts = 1 // a health check must report a failure, not ride it out
	urls := config.URLs
	nodes := make([]*client.Client, len(urls))
	for i := range urls {
		config.URLs = urls[i : i+1]
		nodes[i] = flags.NewClient(c, config)
	}
	if c.Err() != nil {
		return c.Err()
	}
	var failures []error
	for i, node := range nodes {
		if i > 0 && !c.Bool("json") {
			fmt.Println()
		}
		failures = append(failures, printStatus(c, node, urls[i], config), node.Close())
	}
	return errors.Join(failures...)
}

// printStatus shows only readiness if the node wants a token and none was given, or limits the
// rate. /readyz is always open, so a health check needs no secret.
func printStatus(c *cli.Context, node *client.Client, address string, config client.Config) error {
	status, err := node.Status(c.Context)
	switch refusal, refused := errors.AsType[*client.Error](err); {
	case err == nil:
		return report.NodeStatus(status, c.Bool("json"))
	case refused && refusal.Status == http.StatusUnauthorized && config.Token == "":
		cli.Note("showing readiness only; for the rest, give a token in " + flags.TokenVariable + " or --token-file")
	case refused && refusal.Status == http.StatusTooManyRequests:
		cli.Note("showing readiness only, as the node limits the rate of requests")
	default:
		return advice.ForClient(err)
	}
	if err := checkReady(c.Context, address, config.Transport); err != nil {
		return advice.ForClient(err)
	}
	return report.NodeReady(c.Bool("json"))
}

// checkReady asks /readyz at an address that the client has accepted.
func checkReady(ctx context.Context, address string, transport http.RoundTripper) error {
	const timeout, maxAnswerBytes = 6 * time.Second, 64 << 10
	if address = strings.TrimSpace(address); !strings.Contains(address, "://") {
		address = "http://" + address
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimRight(address, "/")+"/readyz", nil)
	if err != nil {
		return errors.New("the request has no valid URL")
	}
	if user := request.URL.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	origin := request.URL.Scheme + "://" + request.URL.Host // the rest of the URL may be secret
	response, err := transport.RoundTrip(request)
	if err != nil {
		return fmt.Errorf("%s: %w", origin, err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes)) // one that is cut short is refused below
	if response.StatusCode == http.StatusOK && string(body) == "ready\n" {
		return nil
	}
	var answer struct {
		Error struct{ Code, Message string }
	}
	_ = json.Unmarshal(body, &answer) // with no code, the error says that this is not a node
	return &client.Error{Node: origin, Status: response.StatusCode, Code: answer.Error.Code, Message: answer.Error.Message}
}
