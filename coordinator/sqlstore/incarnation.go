package sqlstore

import (
	"context"
	"database/sql"
	"errors"
	"strconv"
	"strings"
	"time"
)

const (
	// creationTimeLabel starts the last part of an incarnation, which is too costly for guards to read.
	creationTimeLabel = " created="
	// probeInterval is how soon a part of the incarnation that could not be read is tried again.
	probeInterval = time.Minute
)

var errStandby = errors.New("this server is a standby or is read-only; point firn at the primary")

// incarnationDialect is how a database tells its incarnation.
type incarnationDialect struct {
	// standby is an SQL condition that holds on a server that takes no writes.
	standby string
	// parts make up the incarnation. With none, it is empty.
	parts []incarnationPart
	// creationTime, unless empty, is a query for when firn_schema was created, in Unix seconds or NULL.
	creationTime string
}

// incarnationPart is an SQL expression, which may use the columns of firn_schema unless it is optional.
type incarnationPart struct {
	label, sql string
	// riskWithout is set if the part is optional, and says what follows if a server withholds it.
	riskWithout string
}

// incarnationProbe is what a server was found to tell of its incarnation.
type incarnationProbe struct {
	sql   string   // gives the incarnation without its creation time, or NULL on a standby
	risks []string // one for each part that is left out
	at    time.Time
}

// withIncarnationSQL calls use with an expression for the incarnation, and once more with another
// if the server has stopped telling a part of it.
func (s *Store) withIncarnationSQL(ctx context.Context, use func(expression string) error) (err error) {
	probe := s.probe.Load()
	if probe == nil || len(probe.risks) > 0 && time.Since(probe.at) > probeInterval {
		if probe, err = s.probeIncarnation(ctx); err != nil {
			return err
		}
	}
	if err = use(probe.sql); s.withheld(err) {
		if fresh, probeErr := s.probeIncarnation(ctx); probeErr == nil && fresh.sql != probe.sql {
			return use(fresh.sql)
		}
	}
	return err
}

// probeIncarnation tries each optional part in a transaction of its own. Only a refusal leaves a
// part out: any other failure is an error, so that an outage cannot pass for a new incarnation.
func (s *Store) probeIncarnation(ctx context.Context) (*incarnationProbe, error) {
	dialect, probe := s.dialect.incarnation, &incarnationProbe{sql: "''", at: time.Now()}
	var terms []string
	for _, part := range dialect.parts {
		if part.riskWithout != "" {
			err := s.commit(ctx, reading, func(t *transaction) error {
				// A standby refuses some parts that it will tell once it is promoted.
				if _, standby := t.number("SELECT 1 WHERE " + dialect.standby); standby {
					return errStandby
				}
				t.exec("SELECT " + part.sql)
				return nil
			})
			if s.withheld(err) {
				probe.risks = append(probe.risks, part.riskWithout)
				continue
			} else if err != nil {
				return nil, err
			}
		}
		terms = append(terms, "CONCAT('"+part.label+"=', "+part.sql+")")
	}
	if len(terms) > 0 {
		probe.sql = "CASE WHEN " + dialect.standby + " THEN NULL ELSE CONCAT_WS(' ', " + strings.Join(terms, ", ") + ") END"
	}
	s.probe.Store(probe)
	return probe, nil
}

func (s *Store) withheld(err error) bool {
	return s.dialect.failed(err, denied) || s.dialect.failed(err, unsupported)
}

// readIncarnation also checks the schema.
func readIncarnation(t *transaction, expression string) (string, error) {
	var incarnation sql.NullString
	if err := checkSchema(t, column{sql: expression, into: &incarnation}); err != nil {
		return "", err
	}
	if !incarnation.Valid {
		return "", errStandby
	}
	query := t.dialect.incarnation.creationTime
	if query == "" {
		return incarnation.String, nil
	}
	var created sql.NullInt64
	if !t.row(func(rows *sql.Rows) error { return rows.Scan(&created) }, query) {
		return "", errors.New("the server could not describe the table firn_schema")
	}
	if !created.Valid {
		return incarnation.String, nil
	}
	return incarnation.String + creationTimeLabel + strconv.FormatInt(created.Int64, 10), nil
}

func withoutCreationTime(incarnation string) string {
	incarnation, _, _ = strings.Cut(incarnation, creationTimeLabel)
	return incarnation
}
