//! Finds the nodes that depend on themselves, with no recursion.

/// Nodes that all reach each other, and one loop among them.
pub struct Knot {
    pub members: Vec<usize>,
    /// Each requires the next, and the last requires the first.
    pub cycle: Vec<usize>,
}

/// Kosaraju's algorithm over each node's producers.
pub fn knots(producers: &[Vec<usize>]) -> Vec<Knot> {
    let mut subscribers = vec![Vec::new(); producers.len()];
    for (node, producers) in producers.iter().enumerate() {
        producers
            .iter()
            .for_each(|producer| subscribers[*producer].push(node));
    }
    let mut knots = Vec::new();
    let mut group = vec![None; producers.len()];
    let mut step_of = vec![None; producers.len()];
    for root in finishing_order(producers).into_iter().rev() {
        if group[root].is_some() {
            continue;
        }
        group[root] = Some(root);
        let mut members = vec![root];
        let mut next = 0;
        while let Some(&node) = members.get(next) {
            next += 1;
            for &subscriber in &subscribers[node] {
                if group[subscriber].is_none() {
                    group[subscriber] = Some(root);
                    members.push(subscriber);
                }
            }
        }
        let mut path = Vec::new();
        let mut at = Some(root);
        while let Some(node) = at {
            if let Some(step) = step_of[node].replace(path.len()) {
                knots.push(Knot {
                    members,
                    cycle: path.split_off(step),
                });
                break;
            }
            path.push(node);
            at = producers[node]
                .iter()
                .copied()
                .find(|producer| group[*producer] == Some(root));
        }
    }
    knots
}

fn finishing_order(edges: &[Vec<usize>]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut seen = vec![false; edges.len()];
    let mut stack = Vec::new();
    for root in 0..edges.len() {
        if !std::mem::replace(&mut seen[root], true) {
            stack.push((root, edges[root].iter()));
        }
        while let Some((node, rest)) = stack.last_mut() {
            if let Some(&next) = rest.find(|next| !seen[**next]) {
                seen[next] = true;
                stack.push((next, edges[next].iter()));
            } else {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order
}
