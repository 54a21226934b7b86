//! Replaces each call of a function that the model defines by the function's body.

use std::collections::HashMap;

use prost::Message;

use super::NODES;
use super::proto::{Attribute, Function, Graph, Node};
use crate::error::{Outcome, require};

/// Calls and branches within one another. It also ends a function that calls itself.
const DEPTH: usize = 64;
/// Bytes in all the copies of bodies together.
const BYTES: usize = 1 << 30;

pub fn inline(graph: &mut Graph, functions: &[Function]) -> Outcome<()> {
    let mut inliner = Inliner {
        functions: functions
            .iter()
            .map(|function| {
                (
                    [&*function.domain, &function.name, &function.overload],
                    function,
                )
            })
            .collect(),
        copies: 0,
        bytes: 0,
    };
    inliner.expand(&mut graph.node, 0)
}

struct Inliner<'a> {
    functions: HashMap<[&'a str; 3], &'a Function>,
    copies: usize,
    bytes: usize,
}

impl Inliner<'_> {
    fn expand(&mut self, nodes: &mut Vec<Node>, depth: usize) -> Outcome<()> {
        require(
            depth <= DEPTH,
            format!("functions are nested more than {DEPTH} deep"),
        )?;
        for mut node in std::mem::take(nodes) {
            for branch in node.branches_mut() {
                self.expand(&mut branch.node, depth + 1)?;
            }
            let Some(&function) =
                self.functions
                    .get(&[&*node.domain, &node.op_type, &node.overload])
            else {
                nodes.push(node);
                continue;
            };
            self.copies += 1 + function.node.len();
            self.bytes = function.encoded_len().saturating_add(self.bytes);
            let mut call = Call::new(
                &node,
                function,
                self.copies,
                BYTES.saturating_sub(self.bytes),
            );
            let mut body = function.node.clone();
            let fits = self.copies <= NODES && body.iter_mut().all(|inner| call.bind(inner));
            require(
                fits,
                format!(
                    "the model's functions expand to more than the limit of {NODES} nodes or {BYTES} bytes"
                ),
            )?;
            self.bytes = BYTES - call.room;
            self.expand(&mut body, depth + 1)?;
            nodes.append(&mut body);
        }
        Ok(())
    }
}

struct Call<'a> {
    node: &'a Node,
    /// The caller's tensor for each of the function's inputs and outputs.
    tensors: HashMap<&'a str, &'a str>,
    /// The caller's attributes, and the function's defaults for the rest.
    attributes: HashMap<&'a str, &'a Attribute>,
    /// Tells this call's own tensors from those of any other.
    number: usize,
    /// Bytes that bound nodes may still take.
    room: usize,
}

impl<'a> Call<'a> {
    fn new(node: &'a Node, function: &'a Function, number: usize, room: usize) -> Self {
        let given = node.input.iter().map(String::as_str);
        let inputs = function
            .input
            .iter()
            .zip(given.chain(std::iter::repeat("")));
        let outputs = function
            .output
            .iter()
            .zip(node.output.iter().map(String::as_str));
        let outputs = outputs.filter(|(_, outer)| !outer.is_empty());
        let attributes = function.attribute_proto.iter().chain(&node.attribute);
        Self {
            node,
            tensors: inputs
                .chain(outputs)
                .map(|(inner, outer)| (&**inner, outer))
                .collect(),
            attributes: attributes
                .map(|attribute| (&*attribute.name, attribute))
                .collect(),
            number,
            room,
        }
    }

    /// Takes `bytes` of the room, if they are left.
    fn take(&mut self, bytes: usize) -> bool {
        let fits = bytes <= self.room;
        if fits {
            self.room -= bytes;
        }
        fits
    }

    fn rename(&mut self, name: &mut String) -> bool {
        match self.tensors.get(&**name) {
            Some(&outer) => *name = outer.into(),
            None if name.is_empty() => {}
            None => *name = format!("{name}@{}", self.number),
        }
        self.take(name.len())
    }

    /// Puts a node of the body in the caller's terms, unless the room runs out.
    fn bind(&mut self, inner: &mut Node) -> bool {
        inner.name = format!("{}/{}", self.node.name, inner.op_type);
        let mut names = inner.input.iter_mut().chain(&mut inner.output);
        let mut fits = self.take(inner.name.len()) && names.all(|name| self.rename(name));
        for branch in inner.branches_mut() {
            let stored = branch.initializer.iter_mut().map(|tensor| &mut tensor.name);
            let results = branch.output.iter_mut().map(|output| &mut output.name);
            fits = fits
                && stored.chain(results).all(|name| self.rename(name))
                && branch.node.iter_mut().all(|inner| self.bind(inner));
        }
        inner.attribute.retain_mut(|attribute| {
            if attribute.ref_attr_name.is_empty() {
                return true;
            }
            let Some(&given) = self.attributes.get(&*attribute.ref_attr_name) else {
                return false;
            };
            fits = fits && self.take(given.encoded_len());
            if fits {
                *attribute = Attribute {
                    name: std::mem::take(&mut attribute.name),
                    ..given.clone()
                };
            }
            fits
        });
        fits
    }
}
