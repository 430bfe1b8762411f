//! What is asked of each server that has charts: how much at once, and for how long.

use std::time::Duration;

use moka::future::Cache;
use picchu_engine::Limiter;
use tokio::time::timeout;
use url::Url;

use super::error::ChartError;

/// The longest that one exchange may take, with its redirects. A server may send a byte now and then,
/// for ever.
pub(super) const LONGEST_EXCHANGE: Duration = Duration::from_mins(5);
const EXCHANGES_AT_ONCE: usize = 8;
/// How long a server that takes no connection is left alone.
const RESPITE: Duration = Duration::from_secs(30);

/// A clone shares its limits and its memory.
#[derive(Clone)]
pub(super) struct ChartHosts {
    limiter: Limiter<String, EXCHANGES_AT_ONCE>,
    /// No other failure is held against a server, since one tenant's URL could cause it for all.
    unreachable: Cache<String, ChartError>,
}

impl Default for ChartHosts {
    fn default() -> Self {
        let unreachable = Cache::builder().time_to_live(RESPITE).build();
        Self { limiter: Limiter::default(), unreachable }
    }
}

/// The host and port of a URL, or of git's `USER@HOST:PATH`.
fn host_of(address: &str) -> String {
    let url = Url::parse(address).ok();
    let host = url.as_ref().and_then(|it| Some((it.host_str()?, it.port_or_known_default())));
    let (host, port) = host.unwrap_or((address.split(':').next().unwrap_or_default(), None));
    format!("{host}:{}", port.unwrap_or_default())
}

impl ChartHosts {
    pub(super) async fn exchange<T>(
        &self,
        address: &str,
        work: impl Future<Output = Result<T, ChartError>>,
    ) -> Result<T, ChartError> {
        let host = host_of(address);
        let exchange = async {
            if let Some(error) = self.unreachable.get(&host).await {
                return Err(error);
            }
            let late = ChartError::TimedOut(LONGEST_EXCHANGE);
            let result = timeout(LONGEST_EXCHANGE, Box::pin(work)).await.unwrap_or(Err(late));
            if let Err(error @ ChartError::NoConnection(_)) = &result {
                self.unreachable.insert(host.clone(), error.clone()).await;
            }
            result
        };
        self.limiter.run(host.clone(), exchange).await
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_server_that_takes_no_connection_is_left_alone() {
        let hosts = ChartHosts::default();
        let ask = async |address| hosts.exchange(address, async { Ok(()) }).await;
        let endless = hosts.exchange::<()>("https://a.example/endless.tgz", pending()).await;
        assert_eq!(endless.unwrap_err().to_string(), "it took more than 300s");
        ask("https://a.example/other.tgz").await.unwrap();

        let silent = async { Err::<(), _>(ChartError::NoConnection(RESPITE)) };
        hosts.exchange("https://a.example/index.yaml", silent).await.unwrap_err();
        let remembered = ask("https://user@a.example:443/other.tgz").await.unwrap_err();
        assert_eq!(remembered.to_string(), "its server did not take a connection within 30s");
        for address in ["https://a.example:8443/x", "https://b.example/x", "git@a.example:x.git"] {
            ask(address).await.unwrap();
        }
    }
}
