//! Which proxy a request goes through, by the variables that curl reads.

use std::net::IpAddr;

use ureq::http::Uri;
use ureq::{Proxy, ProxyProtocol};

use crate::pure::text::Objection;

/// `var` gives a variable that is set and not empty. Unlike curl, this reads `HTTP_PROXY` too, and loopback needs no proxy.
pub(super) fn for_address(
    uri: &Uri,
    var: impl Fn(&str) -> Option<String>,
) -> Result<Option<Proxy>, Objection> {
    let find = |name: &str| {
        [name.to_owned(), name.to_uppercase()]
            .into_iter()
            .find_map(|name| Some((var(&name)?, name)))
    };
    let host = uri.host().unwrap_or_default().to_lowercase();
    let host = host.trim_matches(['[', ']']).trim_end_matches('.');
    let is_local = host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
    if is_local || find("no_proxy").is_some_and(|(list, _)| is_listed(host, &list)) {
        return Ok(None);
    }
    let by_scheme = format!("{}_proxy", uri.scheme_str().unwrap_or("http"));
    let Some((address, name)) = find(&by_scheme).or_else(|| find("all_proxy")) else {
        return Ok(None);
    };
    // The message leaves the address out, since that may hold a password.
    match Proxy::new(address.trim()) {
        Ok(proxy) if matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https) => {
            Ok(Some(proxy))
        }
        _ => Err(Objection(format!(
            "{name} names no HTTP or HTTPS proxy; write it as `http://HOST:PORT`, or list {host} in NO_PROXY"
        ))),
    }
}

/// A name covers the hosts under it too.
fn is_listed(host: &str, list: &str) -> bool {
    let covers = |entry: &str| {
        if entry == "*" {
            return true;
        } else if let Ok(ip) = host.parse() {
            return is_in_network(ip, entry).unwrap_or(false);
        }
        let name = entry.trim_start_matches('*').trim_matches('.');
        host == name || host.ends_with(&format!(".{name}"))
    };
    list.to_lowercase().split([',', ' ', '\t']).any(covers)
}

/// `network` is an address, or one with the length of its prefix, as in `10.0.0.0/8`.
fn is_in_network(ip: IpAddr, network: &str) -> Option<bool> {
    let (start, bits) = network.split_once('/').unwrap_or((network, "128"));
    let same_bits = match (ip, start.trim_matches(['[', ']']).parse().ok()?) {
        (ip, start) if ip == start => return Some(true),
        (IpAddr::V4(ip), IpAddr::V4(start)) => (ip.to_bits() ^ start.to_bits()).leading_zeros(),
        (IpAddr::V6(ip), IpAddr::V6(start)) => (ip.to_bits() ^ start.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(same_bits >= bits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(url: &str, variables: &[(&str, &str)]) -> Result<Option<String>, Objection> {
        let var = |name: &str| {
            let found = variables.iter().find(|(set, _)| *set == name);
            found.map(|(_, value)| (*value).to_owned())
        };
        let proxy = for_address(&url.parse().unwrap(), var)?;
        Ok(proxy.map(|proxy| proxy.host().to_owned()))
    }

    #[test]
    fn the_scheme_chooses_and_lower_case_comes_first() {
        let all = [
            ("ALL_PROXY", "any:1"),
            ("HTTPS_PROXY", "upper:1"),
            ("https_proxy", "http://lower:1"),
        ];
        let host = |url, variables| chosen(url, variables).unwrap();
        assert_eq!(host("https://a.test", &all).unwrap(), "lower");
        assert_eq!(host("http://a.test", &all).unwrap(), "any");
        assert_eq!(host("http://a.test", &all[1..]), None);
        assert_eq!(host("http://[::1]:80", &all), None);
        let socks = [("all_proxy", "socks5://me:secret@host:1")];
        let why = chosen("http://a.test", &socks).unwrap_err().0;
        assert!(why.contains("all_proxy") && !why.contains("secret"));
    }

    #[test]
    fn no_proxy_lists_names_and_networks() {
        let list = "One.test, .two.test three.test.,,10.0.0.0/8 ,192.0.2.1,2001:db8::/32";
        for host in ["one.test", "a.one.test", "two.test", "three.test"] {
            assert!(is_listed(host, list), "{host}");
        }
        for host in ["10.1.2.3", "192.0.2.1", "2001:db8::1"] {
            assert!(is_listed(host, list), "{host}");
        }
        for host in ["none.test", "test", "11.0.0.1", "192.0.2.10"] {
            assert!(!is_listed(host, list) && is_listed(host, "*"), "{host}");
        }
    }
}
