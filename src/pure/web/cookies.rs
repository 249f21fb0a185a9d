//! The cookies of one chain of redirects. None outlives its request, so of their attributes only `Domain` and `Secure` matter.

use url::Url;

const MAX_COOKIES: usize = 50;

#[derive(Default)]
pub struct Cookies(Vec<Cookie>);

struct Cookie {
    name: String,
    value: String,
    host: String,
    is_for_subdomains: bool,
    is_secure: bool,
}

fn is_under(host: &str, domain: &str) -> bool {
    let rest = host.strip_suffix(domain);
    rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

impl Cookies {
    /// Takes in one `Set-Cookie` of a reply from `url`.
    pub fn set(&mut self, url: &Url, header: &str) {
        let mut parts = header.split(';').map(|part| {
            let (name, value) = part.split_once('=').unwrap_or((part, ""));
            (name.trim(), value.trim())
        });
        let (Some((name, value)), Some(host)) = (parts.next(), url.host_str()) else {
            return;
        };
        let attribute = |wanted: &str| {
            let found = parts.clone().find(|it| it.0.eq_ignore_ascii_case(wanted));
            found.map(|(_, value)| value.trim_start_matches('.').to_lowercase())
        };
        let domain = attribute("domain").filter(|it| it.contains('.') && url.domain().is_some());
        if name.is_empty() || domain.as_ref().is_some_and(|it| !is_under(host, it)) {
            return;
        }
        let cookie = Cookie {
            name: name.to_owned(),
            value: value.to_owned(),
            is_for_subdomains: domain.is_some(),
            host: domain.unwrap_or_else(|| host.to_owned()),
            is_secure: attribute("secure").is_some(),
        };
        self.0
            .retain(|old| old.name != cookie.name || old.host != cookie.host);
        let age = attribute("max-age").and_then(|age| age.parse::<i64>().ok());
        if age.is_none_or(|age| age > 0) && self.0.len() < MAX_COOKIES {
            self.0.push(cookie);
        }
    }

    /// Each `name=value` that a request to `url` carries.
    pub fn pairs(&self, url: &Url) -> Vec<String> {
        let host = url.host_str().unwrap_or_default();
        let is_sent = |it: &&Cookie| {
            (host == it.host || (it.is_for_subdomains && is_under(host, &it.host)))
                && (!it.is_secure || url.scheme() == "https")
        };
        let sent = self.0.iter().filter(is_sent);
        sent.map(|it| format!("{}={}", it.name, it.value)).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_cookie_goes_only_where_it_was_meant_for() {
        let url = |text: &str| url::Url::parse(text).unwrap();
        let mut cookies = super::Cookies::default();
        for header in [
            "own=1; Path=/",
            "wide=2; Domain=.Shop.example",
            "safe=3; Secure",
            "foreign=4; Domain=other.example",
            "gone=5",
            "gone=; Max-Age=0",
        ] {
            cookies.set(&url("https://www.shop.example/"), header);
        }
        let sent = |to: &str| cookies.pairs(&url(to)).join("; ");
        assert_eq!(sent("https://www.shop.example/a"), "own=1; wide=2; safe=3");
        assert_eq!(sent("http://www.shop.example/a"), "own=1; wide=2");
        assert_eq!(sent("https://login.shop.example/"), "wide=2");
        assert_eq!(
            sent("https://other.example/") + &sent("https://ashop.example/"),
            ""
        );
    }
}
