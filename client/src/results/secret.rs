//! Keeping the cells of a table off the disk.
//!
//! A row can have so few likely values that anyone could try them all against its digest. So rows
//! are recorded under a secret, which is kept apart from every journal.

use blake3::Hasher;

const NONCE_BYTES: usize = 16;

#[derive(Clone)]
pub(crate) struct Secret(pub(super) [u8; 32]);

impl Secret {
    pub(crate) fn random() -> Self {
        Self(rand::random())
    }

    /// A keyed digest of `parts`. Each use has a `purpose` of its own.
    pub(super) fn digest(&self, purpose: &str, parts: &[&[u8]]) -> [u8; 32] {
        self.hasher(purpose, parts).finalize().into()
    }

    /// Encrypts with BLAKE3's keyed output as a stream cipher, under a random nonce. It does not
    /// authenticate, since only this user can write the files that hold the result.
    pub(crate) fn seal(&self, plain: &[u8]) -> Vec<u8> {
        let nonce: [u8; NONCE_BYTES] = rand::random();
        [&nonce[..], &self.masked(&nonce, plain)].concat()
    }

    pub(crate) fn unseal(&self, sealed: &[u8]) -> Option<Vec<u8>> {
        let (nonce, masked) = sealed.split_at_checked(NONCE_BYTES)?;
        Some(self.masked(nonce, masked))
    }

    fn masked(&self, nonce: &[u8], bytes: &[u8]) -> Vec<u8> {
        let mut masked = vec![0; bytes.len()];
        self.hasher("seal", &[nonce])
            .finalize_xof()
            .fill(&mut masked);
        for (mask, byte) in masked.iter_mut().zip(bytes) {
            *mask ^= byte;
        }
        masked
    }

    /// Each length is stated, so that no two lists of parts hash alike.
    fn hasher(&self, purpose: &str, parts: &[&[u8]]) -> Hasher {
        let mut hasher = Hasher::new_keyed(&self.0);
        for part in [purpose.as_bytes()].iter().chain(parts) {
            hasher.update(&(part.len() as u64).to_le_bytes());
            hasher.update(part);
        }
        hasher
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_text_is_sealed_anew_each_time_and_opens_under_its_own_secret_alone() {
        let secret = Secret::random();
        let text = b"patient 17 is 64 years old";
        let sealed = secret.seal(text);
        assert_ne!(sealed[NONCE_BYTES..], secret.seal(text)[NONCE_BYTES..]);
        assert_eq!(secret.unseal(&sealed).unwrap(), text);
        assert_ne!(Secret::random().unseal(&sealed).unwrap(), text);
    }
}
