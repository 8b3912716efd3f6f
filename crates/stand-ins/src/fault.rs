use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A way to misbehave. The request is not applied unless the variant says so.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// The port refuses connections and open ones are closed. Aimed at single requests, it cuts
    /// only their connections.
    Down,
    /// No answer comes.
    Hang,
    /// This status, with the vendor's own body for it. A 2xx applies the request.
    Status(u16),
    /// 429 with the vendor's wait header, or `Retry-After` where it has none.
    Throttle { seconds: u64 },
    /// What the vendor says to a wrong key.
    RefuseCredentials,
    /// A proxy's HTML page, with 200. The webhook receiver sends it with 502.
    Garbage,
    /// Applies the request, then cuts the connection.
    DropReply,
    /// Applies the request and never answers.
    AcceptThenHang,
    /// 200 and a body that never ends. The webhook receiver applies the request.
    Endless,
    /// 200 and a small body that inflates to 256 MiB. The webhook receiver applies the request.
    GzipBomb,
    /// Exactly this reply.
    Reply { status: u16, body: String },
}

#[derive(Debug, thiserror::Error)]
#[error(
    "unknown fault: use down, hang, throttle, refuse_credentials, garbage, drop_reply, \
     accept_then_hang, endless, gzip_bomb, a status from 200 to 599, \
     or JSON such as {{\"throttle\":{{\"seconds\":30}}}}"
)]
pub struct UnknownFault;

/// Reads a word (`drop_reply`), a status (`503`) or JSON.
impl FromStr for Fault {
    type Err = UnknownFault;

    fn from_str(text: &str) -> Result<Self, UnknownFault> {
        let text = text.trim();
        let fault = match text.parse() {
            Ok(status) => Self::Status(status),
            Err(_) if text == "throttle" => Self::Throttle { seconds: 5 },
            Err(_) => serde_json::from_str(text)
                .or_else(|_| serde_json::from_value(text.replace('-', "_").into()))
                .map_err(|_| UnknownFault)?,
        };
        match fault {
            Self::Status(status) | Self::Reply { status, .. } if !(200..600).contains(&status) => {
                Err(UnknownFault)
            }
            fault => Ok(fault),
        }
    }
}
