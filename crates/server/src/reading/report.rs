//! A report of one run for one caller: checked, audited and withheld.

use std::io::Write;
use std::time::Instant;

use tailspool_analysis::{Summarizing, run_around};
use tailspool_journal::{BlockReader, Identity, StreamName};
use tailspool_report::{ReportFormat, RunReport};
use tokio_util::sync::CancellationToken;

use super::View;
use super::reader::ServedReader;
use crate::access::Caller;
use crate::problem::Result;

/// One that its caller may have, and that is on record.
pub(crate) struct AuthorizedReport {
    name: StreamName,
    at: Option<u64>,
    format: ReportFormat,
    view: View,
    cancellation: CancellationToken,
}

impl Caller {
    pub fn authorize_report(
        &self,
        name: StreamName,
        at: Option<u64>,
        format: ReportFormat,
        cancellation: CancellationToken,
    ) -> Result<AuthorizedReport> {
        let view = self.unaudited_view(&name)?;
        // With no time to look for the run, this only refuses a record that the stream lacks.
        let open = &|| self.export_reader(&name, view.identity, &cancellation);
        run_around(open, at, Some(Instant::now()))?;
        let withheld = view.withhold.is_some().to_string();
        let fields = [("withheld", &*withheld), ("format", format.name())];
        self.service.audit("export", &self.grant, Some(&name), &fields)?;
        Ok(AuthorizedReport { name, at, format, view, cancellation })
    }

    pub fn write_report(
        &self,
        report: AuthorizedReport,
        out: &mut dyn Write,
    ) -> tailspool_query::Result<()> {
        let AuthorizedReport { ref name, at, format, view, ref cancellation } = report;
        let open = &|| self.export_reader(name, view.identity, cancellation);
        let prices = &self.service.settings.prices;
        let run = Summarizing {
            open,
            name,
            prices,
            withhold: view.withhold,
            deadline: None,
            at,
            reads_ahead: false,
        };
        RunReport::open(run)?.write(format, out)
    }

    pub(super) fn export_reader(
        &self,
        name: &StreamName,
        identity: Identity,
        cancellation: &CancellationToken,
    ) -> Box<dyn BlockReader> {
        let cancellation = Some(cancellation.clone());
        Box::new(ServedReader { cancellation, ..self.reader(name, identity) })
    }
}
