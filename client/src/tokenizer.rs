//! Getting a model's tokenizer: from an earlier session, the cache or the server.

use std::sync::Arc;

use onn_encoding::text::{MAX_TOKENIZER_BYTES, Tokenize};
use onn_tokenizer::Tokenizer;

use crate::connection::{Connection, Download};
use crate::{Client, Error, Event, HintCache};

impl Client {
    /// The tokenizer whose file has that `digest`, and is said to have that `size`.
    pub(crate) fn tokenizer(
        &self,
        connection: &Connection,
        digest: &[u8; 32],
        size: u64,
    ) -> Result<Arc<Tokenizer>, Error> {
        let mut loaded = self.loaded_tokenizer.lock().expect("no holder panics");
        if let Some(tokenizer) = loaded.as_ref().filter(|one| one.digest() == *digest) {
            return Ok(tokenizer.clone());
        }
        let file = self.tokenizer_file(connection, digest, size)?;
        let tokenizer = Tokenizer::new(file).map_err(Error::Tokenizer)?;
        Ok(loaded.insert(Arc::new(tokenizer.paced())).clone())
    }

    fn tokenizer_file(
        &self,
        connection: &Connection,
        digest: &[u8; 32],
        size: u64,
    ) -> Result<Vec<u8>, Error> {
        if size > MAX_TOKENIZER_BYTES as u64 {
            return Err(Error::WrongTokenizer);
        }
        let is_named = |file: &Vec<u8>| blake3::hash(file) == *digest;
        let cache = self.hint_cache.as_ref().map(HintCache::for_tokenizers);
        let cached = cache.as_ref().and_then(|cache| cache.read(digest, size));
        if let Some(file) = cached.filter(is_named) {
            return Ok(file);
        }
        let file = connection.download(Download::Tokenizer, digest, size, |_| {})?;
        if !is_named(&file) {
            return Err(Error::WrongTokenizer);
        }
        if let Some(Err(error)) = cache.map(|cache| cache.write(digest, &file)) {
            (self.observer)(Event::TokenizerNotCached(&error));
        }
        Ok(file)
    }
}
