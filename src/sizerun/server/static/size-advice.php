<?php
/**
 * Plugin Name: Size advice from sizerun
 * Description: Shows size advice on the page of each variable product. Fill in the two values below, and save this file in wp-content/mu-plugins.
 */

defined('ABSPATH') || exit;

const SIZERUN_SERVICE = 'https://sizes.example.com';
const SIZERUN_SECRET = 'THE TEXT OF token.key';

const SIZERUN_SIZE = '/size|waist|band|gr(ö|o|oe)(ß|ss)e|taille|pointure|talla|taglia|tamanho|maat|storlek|rozmiar/iu';
const SIZERUN_CUTS = ['/length|inseam|\bleg\b|länge/iu' => 'x', '/\bcup/i' => '', '/width/i' => ' '];

add_action('woocommerce_before_add_to_cart_form', function () {
    global $product;
    if (!$product || !$product->is_type('variable')) {
        return;
    }
    $values = $product->get_variation_attributes();
    $size = $cut = $colour = null;
    $glue = '';
    foreach (array_keys($values) as $attribute) {
        $name = wc_attribute_label($attribute, $product);
        $cuts = array_filter(SIZERUN_CUTS, fn($pattern) => preg_match($pattern, $name), ARRAY_FILTER_USE_KEY);
        if ($cuts) {
            [$cut, $glue] = [$attribute, reset($cuts)];
        } elseif (!$size && preg_match(SIZERUN_SIZE, $name)) {
            $size = $attribute;
        } else {
            $colour ??= $attribute;
        }
    }
    if (!$size) {
        return;
    }

    $sizes = $variants = [];
    foreach ($product->get_available_variations('objects') as $variation) {
        $own = $variation->get_variation_attributes();
        $chosen = fn($attribute) => $attribute ? (string) ($own[wc_variation_attribute_name($attribute)] ?? '') : '';
        $labels = fn($attribute) => array_map(
            fn($value) => sizerun_label($attribute, (string) $value),
            $chosen($attribute) === '' ? $values[$attribute] : [$chosen($attribute)] // blank stands for any
        );
        foreach ($labels($size) as $first) {
            foreach ($cut ? $labels($cut) : [null] as $second) {
                $joint = $glue === 'x' && !preg_match('/\d/', (string) $second) ? ' ' : $glue;
                $label = $cut ? $first . $joint . $second : $first;
                $parts = [$variation->get_id(), $chosen($colour), $label, (int) $variation->is_in_stock()];
                $variants[] = implode(',', array_map('rawurlencode', $parts));
                if ($variation->is_in_stock()) {
                    $sizes[] = $label;
                }
            }
        }
    }

    printf(
        '<script src="%s" data-style="%s" data-sizes="%s" data-variants="%s" data-colour-field="%s" data-token="%s" async></script>',
        esc_url(SIZERUN_SERVICE . '/widget.js'),
        esc_attr($product->get_sku() ?: $product->get_name()),
        esc_attr(implode('|', array_unique($sizes))),
        esc_attr(implode('|', $variants)),
        esc_attr($colour ? wc_variation_attribute_name($colour) : ''),
        esc_attr(sizerun_token())
    );
});

/** An attribute that products share has slugs for values, which write 8.5 as 8-5. */
function sizerun_label(string $attribute, string $value): string
{
    $term = taxonomy_exists($attribute) ? get_term_by('slug', $value, $attribute) : false;
    return $term ? $term->name : $value;
}

/**
 * It is for the account's own address: anyone can type another's as the billing address.
 * Do not cache the pages of customers who are signed in.
 */
function sizerun_token(): string
{
    if (!is_user_logged_in()) {
        return '';
    }
    $claim = (time() + 3600) . '.' . urlencode(wp_get_current_user()->user_email);
    return $claim . '.' . hash_hmac('sha256', $claim, SIZERUN_SECRET);
}
