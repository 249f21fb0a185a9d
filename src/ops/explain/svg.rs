//! Lays the graph out from left to right, one connected part under another, in time close to linear.

use std::collections::BTreeMap;

use super::Overview;
use super::draw::{facets, fill, layers};
use crate::pure::text::{cut, markup, one_line};

const WIDTH: usize = 180;
const HEIGHT: usize = 40;
const COLUMN: usize = WIDTH + 56;
const ROW: usize = HEIGHT + 12;
const MARGIN: usize = 6;

/// With `linked`, each node leads to the element `n<number>` of the page around it.
pub fn svg(overview: &Overview, linked: bool) -> String {
    let links = overview.links();
    let places = lay_out(overview.nodes.len(), &links);
    let size =
        |side: fn(&(usize, usize)) -> usize| places.iter().map(side).max().unwrap_or(0) + MARGIN;
    let width = size(|(x, _)| x + WIDTH);
    let height = size(|(_, y)| y + HEIGHT);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" font-family=\"system-ui, sans-serif\">\n\
         <marker id=\"tip\" viewBox=\"0 0 8 8\" refX=\"8\" refY=\"4\" markerWidth=\"6\" markerHeight=\"6\" orient=\"auto\"><path d=\"M0 0L8 4L0 8z\" fill=\"#868c96\"/></marker>\n\
         <g fill=\"none\" stroke=\"#868c96\" stroke-width=\"1.3\" marker-end=\"url(#tip)\">\n"
    );
    for (from, to, names) in &links {
        let ((x1, y1), (x2, y2)) = (places[*from], places[*to]);
        let x1 = x1 + WIDTH;
        let y1 = y1 + HEIGHT / 2;
        let y2 = y2 + HEIGHT / 2;
        let middle = (x1 + x2) / 2;
        svg += &format!(
            "<path d=\"M{x1} {y1}C{middle} {y1} {middle} {y2} {x2} {y2}\"><title>{}</title></path>\n",
            markup(&facets(names))
        );
    }
    svg += "</g>\n";
    for (number, (node, (x, y))) in overview.nodes.iter().zip(&places).enumerate() {
        let fill = fill(node.state);
        let name = one_line(node.node.as_str());
        // The list of nodes is the way in by keyboard, which a thousand stops here would block.
        let (open, close) = if linked {
            (format!("a href=\"#n{number}\" tabindex=\"-1\""), "a")
        } else {
            ("g".to_owned(), "g")
        };
        svg += &format!(
            "<{open} class=\"{}\" transform=\"translate({x} {y})\"><title>{}</title><rect width=\"{WIDTH}\" height=\"{HEIGHT}\" rx=\"6\" fill=\"{fill}\" stroke=\"#868c96\"/>\
             <text x=\"10\" y=\"17\" font-size=\"13\" font-weight=\"600\">{}</text><text x=\"10\" y=\"32\" font-size=\"11\">{}</text></{close}>\n",
            node.state,
            markup(&name),
            markup(&cut(&name, 20)),
            cut(&node.label(), 28),
        );
    }
    svg + "</svg>\n"
}

/// The top left corner of each node. In a column, nodes follow the mean height of their producers.
fn lay_out(count: usize, links: &[(usize, usize, Vec<&str>)]) -> Vec<(usize, usize)> {
    let layers = layers(count, links);
    let mut around = vec![Vec::new(); count];
    let mut above = vec![Vec::new(); count];
    for &(from, to, _) in links {
        around[from].push(to);
        around[to].push(from);
        above[to].push(from);
    }
    let mut places = vec![(0, 0); count];
    let mut seen = vec![false; count];
    let mut top = MARGIN;
    for start in 0..count {
        let mut columns = BTreeMap::<usize, Vec<usize>>::new();
        let mut stack = vec![start];
        while let Some(node) = stack.pop() {
            if !std::mem::replace(&mut seen[node], true) {
                columns.entry(layers[node]).or_default().push(node);
                stack.extend(&around[node]);
            }
        }
        let rows = columns.values().map(Vec::len).max().unwrap_or(0);
        for (layer, mut column) in columns {
            column.sort_by_cached_key(|node| {
                (
                    above[*node].iter().map(|it| places[*it].1).sum::<usize>()
                        / above[*node].len().max(1),
                    *node,
                )
            });
            let first = top + (rows - column.len()) * ROW / 2;
            column.iter().enumerate().for_each(|(row, node)| {
                places[*node] = (MARGIN + layer * COLUMN, first + row * ROW)
            });
        }
        top += rows * ROW;
    }
    places
}
