//! Listing the keys. A node's word counts only once it has given its whole list, and in good order.

use std::collections::BTreeMap;

use quorate_api::{Action, Error, Identity, Outcome, limits};
use tokio::{
    task::JoinSet,
    time::{Instant, timeout, timeout_at},
};

use super::{
    Client, Key, QUERY_TIME, beside_the_point,
    keys::{STRAGGLING, Testimony},
};

type Names = BTreeMap<String, Testimony>;

/// A node's index, the name that its page must come after, and the page.
type Pages = JoinSet<(usize, String, Result<Outcome, Error>)>;

impl Client {
    /// Every key that this client may see and a quorum vouches for, in order of name.
    pub async fn list(&self) -> Result<Vec<Key>, Error> {
        let mut pages = Pages::new();
        (0..self.nodes.len())
            .try_for_each(|it| self.ask_for_page(&mut pages, it, String::new()))?;
        let (mut names, mut witnesses, mut reasons) = (Names::new(), Vec::new(), Vec::new());
        let mut deadline = None;
        loop {
            let next = match deadline {
                Some(deadline) => timeout_at(deadline, pages.join_next()).await.unwrap_or(None),
                None => pages.join_next().await,
            };
            let Some(Ok((index, after, page))) = next else { break };
            let node = &self.nodes[index];
            match page.and_then(|page| self.note_page(&mut names, node.identity, after, page)) {
                Err(error) => reasons.push((index, error.said_by(&node.name))),
                Ok(Some(last)) => self.ask_for_page(&mut pages, index, last)?,
                Ok(None) => {
                    witnesses.push(node.identity);
                    // A key has two members or more, so one silent node hides no name, but two may.
                    if witnesses.len() + 1 == self.nodes.len()
                        && matches!(vouched(&names, &witnesses), Ok((_, true)))
                    {
                        deadline = Some(Instant::now() + STRAGGLING);
                    }
                }
            }
        }
        let (keys, is_whole) = vouched(&names, &witnesses)?;
        // A list that silently lacked a key would be taken for the whole truth.
        if !is_whole && witnesses.len() < self.nodes.len() {
            reasons.sort_by_key(|&(index, _)| index);
            let reasons: Vec<_> = reasons.into_iter().map(|(_, reason)| reason).collect();
            return Err(Error::all("too few nodes vouch for the keys", &reasons));
        }
        Ok(keys)
    }

    fn ask_for_page(&self, pages: &mut Pages, index: usize, after: String) -> Result<(), Error> {
        let request = self.issue(Action::List { after: after.clone() }, QUERY_TIME)?;
        let node = &self.nodes[index];
        let (answer, late) = (node.ask(&request, &request.signed.clone().into()), node.late());
        pages.spawn(async move {
            (index, after, timeout(QUERY_TIME, answer).await.unwrap_or(Err(late)))
        });
        Ok(())
    }

    /// Returns the page's last name, if more may follow.
    fn note_page(
        &self,
        names: &mut Names,
        node: Identity,
        mut after: String,
        page: Outcome,
    ) -> Result<Option<String>, Error> {
        let Outcome::Keys(page) = page else { return Err(beside_the_point()) };
        let is_full = page.len() >= limits::PAGE;
        for certificate in page {
            let name = self.note(names, node, certificate)?;
            // Names must rise, so no node can keep this going.
            if name <= after {
                return Err(beside_the_point());
            }
            after = name;
        }
        Ok(is_full.then_some(after))
    }
}

/// The keys that `witnesses` vouch for, and whether they are two or more and have named no other.
fn vouched(names: &Names, witnesses: &[Identity]) -> Result<(Vec<Key>, bool), Error> {
    let named = names.values().filter_map(|testimony| testimony.by(witnesses));
    let keys = named.map(|testimony| testimony.key()).collect::<Result<Vec<_>, _>>()?;
    let is_whole = witnesses.len() >= 2 && keys.iter().all(Option::is_some);
    Ok((keys.into_iter().flatten().collect(), is_whole))
}
