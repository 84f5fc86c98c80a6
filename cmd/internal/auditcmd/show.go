package auditcmd

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cordon-run/cordon/cmd/internal/auditview"
	"github.com/cordon-run/cordon/cmd/internal/display"
	"github.com/cordon-run/cordon/supervisor/audit"
)

func show(open opener) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "show SEQ",
		Short:             "Print a record whole, with the others of the same call",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: open.with(func(cmd *cobra.Command, log *audit.Log, args []string) error {
			entries, err := related(log, args[0])
			for i, e := range entries {
				switch {
				case err != nil:
				case asJSON:
					err = display.WriteJSON(cmd.OutOrStdout(), e)
				default:
					if i > 0 {
						fmt.Fprintln(cmd.OutOrStdout())
					}
					err = printFields(cmd.OutOrStdout(), e)
				}
			}
			return err
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print each record as a line of JSON")
	return cmd
}

func related(log *audit.Log, number string) ([]audit.Entry, error) {
	seq, err := strconv.ParseInt(number, 10, 63)
	if err != nil || seq < 1 {
		return nil, fmt.Errorf(`%q is not a record's number, which is the first column of "cordon audit ls"`, number)
	}
	if entries, err := auditview.Related(log, seq, math.MaxInt); err != nil || len(entries) > 0 {
		return entries, err
	}
	return nil, fmt.Errorf(`there is no record %d; "cordon audit verify" says which the log holds`, seq)
}

// printFields goes by the record's JSON, so that it leaves no field out.
func printFields(w io.Writer, e audit.Entry) error {
	text, err := json.Marshal(struct {
		audit.Record
		Hash string `json:"hash"`
	}{e.Record, e.Hash.String()})
	if err != nil {
		return err
	}
	tokens := json.NewDecoder(bytes.NewReader(text))
	tokens.UseNumber()
	return printValue(w, tokens, "")
}

func printValue(w io.Writer, tokens *json.Decoder, name string) error {
	token, err := tokens.Token()
	if err != nil {
		return err
	}
	opening, nested := token.(json.Delim)
	if !nested {
		// Further lines are set off, so that none can pass for a field.
		for i, line := range strings.Split(fmt.Sprint(token), "\n") {
			if i > 0 {
				name = "  |"
			}
			_, err = fmt.Fprintf(w, "%-29s %s\n", name, escape(line))
		}
		return err
	}
	for i := 0; tokens.More(); i++ {
		var key any = i
		if opening == '{' {
			if key, err = tokens.Token(); err != nil {
				return err
			}
		}
		if err := printValue(w, tokens, strings.TrimPrefix(fmt.Sprint(name, ".", key), ".")); err != nil {
			return err
		}
	}
	_, err = tokens.Token()
	return err
}
