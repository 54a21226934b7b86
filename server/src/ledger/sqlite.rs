//! The ledger of one machine.

use std::fs::File;
use std::path::Path;
use std::sync::Mutex;

use rusqlite::{Connection, OptionalExtension, Params, Row, TransactionBehavior, params};

use super::{Account, Error, FORMAT, Ledger, Result, now};
use crate::lock;

const SCHEMA: &str = "CREATE TABLE clients (
    name TEXT PRIMARY KEY,
    certificate TEXT NOT NULL UNIQUE,
    budget INTEGER NOT NULL,
    used INTEGER NOT NULL,
    revoked INTEGER NOT NULL,
    invited INTEGER NOT NULL,
    last_query INTEGER
) STRICT";

pub(crate) struct SqliteLedger(Mutex<Connection>);

impl SqliteLedger {
    /// Creates the file if there is none.
    pub(crate) fn open(path: &Path) -> Result<Self> {
        // SQLite would let everyone read it. If this fails, so does the opening, with its reason.
        let mut options = File::options();
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
        _ = options.write(true).create_new(true).open(path);

        let mut connection = Connection::open(path)?;
        // With both, a commit is one write to the disk, and survives a power cut.
        connection.pragma_update(None, "journal_mode", "WAL")?;
        connection.pragma_update(None, "synchronous", "FULL")?;
        let setup = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        match setup.pragma_query_value(None, "user_version", |row| row.get(0))? {
            FORMAT => {}
            0 => {
                setup.execute_batch(SCHEMA)?;
                setup.pragma_update(None, "user_version", FORMAT)?;
            }
            other => return Err(Error::format(other)),
        }
        setup.commit()?;
        Ok(Self(Mutex::new(connection)))
    }

    /// Whether `statement` changed a row. One statement is one transaction.
    fn change(&self, statement: &str, values: impl Params) -> Result<bool> {
        Ok(lock(&self.0).prepare_cached(statement)?.execute(values)? > 0)
    }
}

impl Ledger for SqliteLedger {
    fn add(&self, account: &Account) -> Result<bool> {
        self.change(
            "INSERT OR REPLACE INTO clients SELECT ?1, ?2, ?3, 0, FALSE, ?4, NULL WHERE NOT EXISTS
             (SELECT 1 FROM clients WHERE NOT revoked AND (name = ?1 OR certificate = ?2))",
            params![
                account.name,
                account.certificate,
                account.budget.cast_signed(),
                account.invited.cast_signed()
            ],
        )
    }

    fn revoke(&self, name: &str) -> Result<bool> {
        self.change("UPDATE clients SET revoked = TRUE WHERE name = ?1", [name])
    }

    fn set_budget(&self, name: &str, budget: u64) -> Result<bool> {
        self.change(
            "UPDATE clients SET budget = ?2 WHERE name = ?1",
            params![name, budget.cast_signed()],
        )
    }

    fn charge(&self, certificate: &str, images: u64) -> Result<bool> {
        self.change(
            "UPDATE clients SET used = used + ?2, last_query = ?3
             WHERE certificate = ?1 AND NOT revoked AND used + ?2 <= budget",
            params![certificate, images.cast_signed(), now().cast_signed()],
        )
    }

    fn check_writable(&self) -> Result<()> {
        // SQLite would skip a row that does not change, but it always writes the header's page.
        let mut connection = lock(&self.0);
        let write = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let format: u32 = write.pragma_query_value(None, "user_version", |row| row.get(0))?;
        write.pragma_update(None, "user_version", format)?;
        Ok(write.commit()?)
    }

    fn account(&self, certificate: &str) -> Result<Option<Account>> {
        let connection = lock(&self.0);
        let mut query =
            connection.prepare_cached("SELECT * FROM clients WHERE certificate = ?1")?;
        Ok(query.query_row([certificate], account).optional()?)
    }

    fn accounts(&self) -> Result<Vec<Account>> {
        let connection = lock(&self.0);
        let mut query = connection.prepare("SELECT * FROM clients")?;
        let accounts: rusqlite::Result<_> = query.query_map([], account)?.collect();
        Ok(accounts?)
    }
}

fn account(row: &Row<'_>) -> rusqlite::Result<Account> {
    let number = |column| row.get(column).map(i64::cast_unsigned);
    Ok(Account {
        name: row.get("name")?,
        certificate: row.get("certificate")?,
        budget: number("budget")?,
        used: number("used")?,
        revoked: row.get("revoked")?,
        invited: number("invited")?,
        last_query: row
            .get::<_, Option<i64>>("last_query")?
            .map(i64::cast_unsigned),
    })
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        Self::Unreachable(error.to_string())
    }
}
