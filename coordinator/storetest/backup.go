package storetest

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// Backup copies the server's files aside, replacing any earlier copy. The server is frozen
// meanwhile, so the copy is of one moment, like a snapshot of its disk.
func (d *Database) Backup() error {
	if err := d.Freeze(); err != nil {
		return err
	}
	return errors.Join(d.mirror(d.backupDir(), d.dataDir()), d.Thaw())
}

// Restore kills the server and puts back the files of the last Backup. Start brings it back. Nothing
// in an SQL server then shows that it was restored.
func (d *Database) Restore() error {
	d.Kill()
	return d.mirror(d.dataDir(), d.backupDir())
}

func (d *Database) backupDir() string { return filepath.Join(d.dir, "backup") }

// mirror leaves alone the files that are the same on both sides. MariaDB takes a table's
// create_time from its file's ctime, which going back to a disk's snapshot would not change either.
func (d *Database) mirror(to, from string) error {
	if _, err := exec.LookPath("rsync"); err != nil {
		return fmt.Errorf("rsync is %w", ErrNotInstalled)
	}
	return d.runTool(exec.Command("rsync", "--archive", "--checksum", "--delete", from+"/", to))
}

// Dump saves the SQL database of a URL with pg_dump or mariadb-dump, replacing any earlier dump of it.
func (d *Database) Dump(address string) error {
	name, file, err := d.dumpOf(address)
	if err != nil {
		return err
	}
	cmd := mariaDBClient(d, "mariadb-dump", "--single-transaction", "--hex-blob", "--result-file="+file, name)
	if d.engine == postgresEngine {
		if cmd, err = postgresClient(d, "pg_dump", "--no-sync", "--file="+file, name); err != nil {
			return err
		}
	}
	return d.runTool(cmd)
}

// LoadDump replaces the database of a URL by its last Dump, with psql or mariadb. Keep clients away
// meanwhile, or they find it empty.
func (d *Database) LoadDump(address string) error {
	name, file, err := d.dumpOf(address)
	if err != nil {
		return err
	}
	dumped, err := os.Stat(file)
	if err != nil {
		return err
	}
	drop, cmd := "DROP DATABASE "+name, mariaDBClient(d, "mariadb", name)
	if d.engine == postgresEngine {
		drop += " WITH (FORCE)"
		if cmd, err = postgresClient(d, "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", name); err != nil {
			return err
		}
	} else {
		// MariaDB's create_time counts seconds, and no real restore comes within a second of its backup.
		time.Sleep(time.Until(dumped.ModTime().Add(time.Second)))
	}
	if err := d.admin(drop, "CREATE DATABASE "+name); err != nil {
		return err
	}
	return d.runScript(cmd, file)
}

// dumpOf returns the name of a URL's database, and the file of its dump.
func (d *Database) dumpOf(address string) (name, file string, err error) {
	parsed, err := url.Parse(address)
	if err != nil || d.engine.connect == nil {
		return "", "", fmt.Errorf("cannot dump this URL of %s: want that of an SQL database", d.engine.name)
	}
	name = strings.TrimPrefix(parsed.Path, "/")
	return name, filepath.Join(d.dir, name+".sql"), nil
}

// runScript runs a client program with a file as its input.
func (d *Database) runScript(cmd *exec.Cmd, file string) error {
	script, err := os.Open(file)
	if err != nil {
		return err
	}
	defer script.Close()
	cmd.Stdin = script
	return d.runTool(cmd)
}

// BackupSQLite copies a database, which may be in use, to a file beside it with sqlite3's .backup.
func BackupSQLite(path string) error {
	if _, err := exec.LookPath("sqlite3"); err != nil {
		return fmt.Errorf("sqlite3 is %w", ErrNotInstalled)
	}
	output, err := exec.Command("sqlite3", "-init", os.DevNull, path, ".timeout 30000", fmt.Sprintf(".backup %q", path+".backup")).CombinedOutput()
	if err != nil {
		return fmt.Errorf("sqlite3: %w: %s", err, output)
	}
	return nil
}

// RestoreSQLite writes the last BackupSQLite over the database, which no process may have open.
func RestoreSQLite(path string) error {
	content, err := os.ReadFile(path + ".backup")
	if err != nil {
		return err
	}
	for _, suffix := range []string{"-wal", "-shm"} {
		if err := os.Remove(path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.WriteFile(path, content, 0o600)
}
